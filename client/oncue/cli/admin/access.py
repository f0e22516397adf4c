"""Commands about secrets, users, tokens, the audit trail and signing in."""

import sys
from datetime import UTC, datetime, timedelta

import click

from oncue.cli.arguments import LENGTH, Parsed, split_list, split_pair
from oncue.cli.command import command, connect, group, json_option
from oncue.cli.output import cell, note, print_json, print_table, report
from oncue.client.results import User

_MAX_SECRET = 64 << 10
_project_option = click.option("--project", default="", help="Default: default.")


@group("secret", "oncue secret set shop-db < password.txt", "oncue secret list")
def secret() -> None:
    """Set, list or delete secrets."""


@secret.command("set", examples=["oncue secret set shop-db --project sales < password.txt"])
@click.argument("name")
@_project_option
@json_option
def set_secret(name: str, project: str, as_json: bool) -> None:
    """Store a secret, read from standard input. One final line break is dropped."""
    if sys.stdin.isatty():
        value = click.prompt(f"Value of {name}", hide_input=True, err=True)
    else:
        data = sys.stdin.buffer.read(_MAX_SECRET + 3)
        if len(data) > _MAX_SECRET + 2:
            raise click.UsageError("The secret is over the limit of 64 KiB")
        value = data.decode("utf-8-sig").removesuffix("\n").removesuffix("\r")
    warning = connect().set_secret(name, value, project=project)
    if warning:
        note(f"Warning: {warning}")
    report({"name": name, "warning": warning}, f"Stored secret {name}.", as_json)


@secret.command("list", examples=["oncue secret list --project sales"])
@click.option("--project", default="", help="Default: each that you may edit.")
@json_option
def list_secrets(project: str, as_json: bool) -> None:
    """List the names of secrets."""
    found = connect().secrets(project=project)
    if as_json:
        print_json(found)
    else:
        print_table("PROJECT SET SECRET", ((s.project, s.set_at, s.name) for s in found), empty="No secrets.")


@secret.command("delete", examples=["oncue secret delete shop-db"])
@click.argument("name")
@_project_option
@json_option
def delete_secret(name: str, project: str, as_json: bool) -> None:
    """Delete a secret that no definition uses."""
    connect().delete_secret(name, project=project)
    report({"deleted": [name]}, f"Deleted secret {name}.", as_json)


@group("user", "oncue user set ana --role sales=editor", "oncue user list")
def user() -> None:
    """Set, list or delete users, or ask who you are."""


@user.command(
    "set",
    examples=[
        "oncue user set ana --role sales=editor --role '*=viewer'",
        "oncue user set janitor --sees project=A,B",
        "oncue user set ana --role sales=none",
    ],
)
@click.argument("name")
@click.option(
    "--role",
    "roles",
    metavar="[PROJECT=]ROLE",
    multiple=True,
    help="viewer, operator, editor, admin or none. The project * is all; the default is default. Repeatable.",
)
@click.option(
    "--sees",
    metavar="LABEL=A,B",
    multiple=True,
    type=Parsed("grant", split_pair),
    help="The values of a visibility label whose rows the user may see. LABEL= removes them. Repeatable.",
)
@json_option
def set_user(name: str, roles: tuple[str, ...], sees: tuple[tuple[str, str], ...], as_json: bool) -> None:
    """Create or change a user. What is not named stays."""
    pairs = (text.rpartition("=") for text in roles)
    changed = connect().set_user(
        name,
        roles={project or "default": None if role.lower() == "none" else role for project, _, role in pairs},
        sees={label: split_list([values]) for label, values in sees},
    )
    report(changed, _describe(changed), as_json)


@user.command("list", examples=["oncue user list"])
@json_option
def list_users(as_json: bool) -> None:
    """List users with their roles and grants."""
    found = connect().users()
    if as_json:
        print_json(found)
    else:
        print_table("USER ROLES SEES GROUPS", ((u.name, u.roles, u.sees, u.groups) for u in found), empty="No users.")


@user.command("delete", examples=["oncue user delete ana"])
@click.argument("name")
@json_option
def delete_user(name: str, as_json: bool) -> None:
    """Delete a user and revoke their tokens."""
    connect().delete_user(name)
    report({"deleted": [name]}, f"Deleted user {name}.", as_json)


@user.command("whoami", examples=["oncue user whoami"])
@json_option
def whoami(as_json: bool) -> None:
    """Show the user of your token."""
    me = connect().whoami()
    report(me, _describe(me), as_json)


@group("token", "oncue token create --user ana", "oncue token create --queue warehouse", "oncue token revoke ID")
def token() -> None:
    """Create, list or revoke tokens."""


@token.command(
    "create",
    examples=["oncue token create --user ana --name laptop --expires 30d", "oncue token create --queue etl,web"],
)
@click.option("--user", "user_name", default="", help="The user as whom it acts.")
@click.option("--queue", "queues", multiple=True, help="A queue that an agent may serve with it. Repeatable.")
@click.option("--name", default="", help="A label.")
@click.option("--expires", type=LENGTH, help="It stops working after this long, such as 30d. Default: never.")
@json_option
def create_token(user_name: str, queues: tuple[str, ...], name: str, expires: timedelta | None, as_json: bool) -> None:
    """Make a token for a user or an agent. It is printed only this once."""
    if bool(user_name) == bool(queues):
        raise click.UsageError("Give either --user or --queue")
    made = connect().create_token(user=user_name, queues=split_list(queues), name=name, expires=expires)
    report({**made.token.to_dict(), "text": made.text}, made.text, as_json)


@token.command("list", examples=["oncue token list"])
@json_option
def list_tokens(as_json: bool) -> None:
    """List tokens, without their text."""
    found = connect().tokens()
    if as_json:
        print_json(found)
    else:
        rows = ((t.id, t.name, t.created_at, t.last_used_at, _expiry(t.expires_at), t.user, t.queues) for t in found)
        print_table("ID NAME CREATED LAST-USED EXPIRES USER QUEUES", rows, empty="No tokens.")


@token.command("revoke", examples=["oncue token revoke 3f9a1c0e"])
@click.argument("id")
@json_option
def revoke_token(id: str, as_json: bool) -> None:
    """Revoke a token and end its open streams."""
    connect().revoke_token(id)
    report({"revoked": id}, "Revoked the token.", as_json)


@command("audit", "oncue audit --limit 200")
@click.option("--limit", "-n", metavar="N", type=click.IntRange(0), default=50, help="0 lists all. Default: 50.")
@json_option
def audit(limit: int, as_json: bool) -> None:
    """List the changes that people made, newest first."""
    found = connect().audit(limit=limit or None)
    if as_json:
        print_json(found)
    else:
        rows = ((e.at, e.user, e.project, e.action, e.subject) for e in found)
        print_table("TIME USER PROJECT ACTION SUBJECT", rows, empty="Nothing has been changed.")


@command("console", "oncue console")
@json_option
def console(as_json: bool) -> None:
    """Print a link that signs you in to the web console, once."""
    url = connect().sign_in_link()
    report({"url": url}, url, as_json)


def _expiry(moment: datetime | None) -> datetime | str | None:
    return "expired" if moment and moment <= datetime.now(UTC) else moment


def _describe(one: User) -> str:
    return f"{one.name}: {cell(one.roles) or 'no roles'}" + (f"; sees {cell(one.sees)}" if one.sees else "")
