"""The files from which local commands learn a server's address and the admin's token.

Servers of one PostgreSQL database may share a data folder. The files then name the one that leads.
"""

import fcntl
import os
from contextlib import suppress
from pathlib import Path

from oncue.server.access import Keyring
from oncue.server.access.crypto.files import write_private
from oncue.server.errors import Outage, StartError, file_error


class DataFolder:
    """Each server holds a shared lock on the folder. One that is alone holds it exclusively until it has published."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = os.open(path, os.O_RDONLY)
        self.alone = self._try_lock(fcntl.LOCK_EX)
        if not self.alone and not self._try_lock(fcntl.LOCK_SH):
            self.close()
            raise Outage(f"another server is starting in {path}")

    def _try_lock(self, kind: int) -> bool:
        try:
            fcntl.flock(self._lock, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def check_same_store(self, keyring: Keyring, admin_token_id: str) -> None:
        """Or each server would send the other's local commands to the wrong store."""
        with suppress(FileNotFoundError):
            if not self.alone and keyring.admin_secret(admin_token_id) not in keyring.admin_token_path.read_text():
                raise StartError(
                    f"a server with another database is using {self._path}; give this one a --data-dir of its own"
                )

    def publish(self, keyring: Keyring, admin_token_id: str, address: str, http_url: str) -> None:
        try:
            keyring.write_admin_token(admin_token_id)
            write_private(self._path / "http-address", http_url + "\n", replace=True)
            write_private(self._path / "address", address + "\n", replace=True)
        except OSError as error:
            raise file_error(f"cannot write to {self._path}", error) from None
        self._try_lock(fcntl.LOCK_SH)

    def close(self) -> None:
        os.close(self._lock)
