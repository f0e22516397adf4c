"""Reads a server's --oidc options."""

import re
from datetime import timedelta
from typing import Any

import click

_ROLES = ("viewer", "operator", "editor", "admin")
# A group's name may hold anything, as an LDAP name does, so the project and the role are read from the end.
_GROUP_ROLE = re.compile(rf"(.+):(\*|\w[\w.-]*)=({'|'.join(_ROLES)})")
_BETWEEN = re.compile(rf"(?:{'|'.join(f'(?<=={role})' for role in _ROLES)})\s*,|\n")
_MAX_RECHECK = timedelta(hours=12)


class GroupRole(click.ParamType[tuple[str, ...]]):
    name = "group role"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[str, ...]:
        found = _GROUP_ROLE.fullmatch(value.strip())
        if found is None:
            self.fail(f"{value!r} is not GROUP:PROJECT=ROLE, such as data:sales=editor or 'ops:*=admin'", param, ctx)
        return found.groups()

    def split_envvar_value(self, rv: str) -> list[str]:
        return [part for part in _BETWEEN.split(rv) if part.strip()]


def oidc_settings(options: dict[str, Any]) -> Any:
    """Takes the options that were given, without their prefix."""
    from oncue.server.settings import OidcSettings

    if not any(options.values()):
        return None
    for name in ("issuer", "client_id", "role"):
        if not options.get(name):
            raise click.UsageError(f"Single sign-on needs --oidc-{name.replace('_', '-')} too")
    recheck = options.pop("recheck", timedelta(hours=1))
    if not timedelta(seconds=1) <= recheck <= _MAX_RECHECK:
        raise click.BadParameter("give a length from 1s to 12h", param_hint="--oidc-recheck")
    roles = options.pop("role")
    texts = {name: text.strip() for name, text in options.items()}
    return OidcSettings(**texts, roles=roles, recheck_seconds=int(recheck.total_seconds()))
