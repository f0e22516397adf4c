"""Commands that copy a store."""

import os
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import click

from oncue.cli.command import command, connect, json_option
from oncue.cli.output import count, progress, report
from oncue.cli.serving.serve import server_settings, start_errors, store_options

_BACKUP_START = b"SQLite format 3\0"


@command("backup", "oncue backup oncue-2027-01-04.backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@json_option
def backup(file: Path, as_json: bool) -> None:
    """Copy the store to a file while the server goes on serving. The key file is left out: keep it apart."""
    if not file.parent.is_dir():
        raise click.UsageError(f"The folder {file.parent} does not exist")
    if file.exists() and not file.is_file():
        raise click.UsageError(f"{file} is not a regular file")
    if file.exists() and _holds_something_else(file):
        raise click.UsageError(f"{file} exists and is not a backup; name another file")
    try:
        size = _copy_to(file)
    except OSError as error:
        raise click.ClickException(f"cannot write {file}: {error.strerror}") from None
    report({"file": str(file), "bytes": size}, f"Wrote {count(size, 'byte')} to {file}, without the key file.", as_json)


def _copy_to(file: Path) -> int:
    """An earlier backup of the same name is replaced only by a whole one."""
    descriptor, draft = tempfile.mkstemp(dir=file.parent, prefix=f".{file.name}.")
    size = 0
    try:
        with open(descriptor, "wb") as target, progress("Copying") as set_text:
            for piece in connect().backup():
                size += target.write(piece)
                set_text(f"Copied {size / 1e6:,.0f} MB")
            target.flush()
            os.fsync(descriptor)
        os.replace(draft, file)
    finally:
        Path(draft).unlink(missing_ok=True)
    return size


def _holds_something_else(file: Path) -> bool:
    with file.open("rb") as old:
        return old.read(len(_BACKUP_START)) not in (b"", _BACKUP_START)


@command("restore", "oncue restore oncue.backup --data-dir /srv/oncue --key-file /safe/oncue.key")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@store_options
@json_option
def restore(file: Path, as_json: bool, **options: Any) -> None:
    """Fill an empty store from a backup, with no server running. Every queue starts paused."""
    from oncue.server.access.crypto.keyring import check_key_file
    from oncue.server.store import backup as copying

    with start_errors(), progress("Restoring"):
        settings = server_settings(options)
        runs = copying.restore(
            file, settings, partial(check_key_file, settings.key_file) if settings.key_file else None
        )
        _hand_over(settings.data_dir)
    advice = "Every queue is paused: start the server, look, then use `oncue queue open`."
    report({"runs": runs}, f"Restored the store, with {count(runs, 'run')}. {advice}", as_json)


def _hand_over(data_dir: Path) -> None:
    """The server runs as the folder's owner, who could not open a store that root has made."""
    from oncue.server.store.store import FILE_NAME

    if os.geteuid() == 0:
        owner = data_dir.stat()
        for path in data_dir.glob(f"{FILE_NAME}*"):
            os.lchown(path, owner.st_uid, owner.st_gid)


@command("move-store", "oncue move-store --database postgresql://oncue@db/oncue")
@store_options
@json_option
def move_store(as_json: bool, **options: Any) -> None:
    """Move the SQLite store into an empty PostgreSQL database. Stop the server first."""
    from oncue.server.store import backup as copying

    if not options["database"]:
        raise click.UsageError("Give the target as --database URL")
    with start_errors(), progress("Moving"):
        runs = copying.move(server_settings(options))
    advice = "Start the server with the same --database."
    report({"runs": runs}, f"Moved the store, with {count(runs, 'run')}. {advice}", as_json)
