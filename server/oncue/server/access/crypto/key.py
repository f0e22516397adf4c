"""The key file, and what is sealed with or derived from it."""

import hmac
import json
import os
import stat
from pathlib import Path

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from oncue.server.access.crypto.files import write_private
from oncue.server.errors import StartError, file_error

KEY_BYTES = 32
NONCE_BYTES = 12


class Key:
    def __init__(self, material: bytes) -> None:
        self._material = material
        self._cipher = AESGCM(self.derive("sealing"))
        self.check = self.derive("check").hex()  # tells keys apart without giving anything away

    def derive(self, *purpose: str) -> bytes:
        return hmac.digest(self._material, _label(purpose), "sha256")

    def seal(self, data: bytes, *place: str) -> bytes:
        """Encrypts data so that it opens only under the same `place`, and cannot be moved to another row."""
        nonce = os.urandom(NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, data, _label(place))

    def unseal(self, sealed: bytes, *place: str) -> bytes:
        return self._cipher.decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], _label(place))


def _label(parts: tuple[str, ...]) -> bytes:
    return json.dumps(parts).encode()


def read_keys(path: Path, *, create: bool) -> list[Key]:
    """The file has a key on each line: the newest first, then those that older backups need."""
    try:
        if create and not path.exists():
            write_private(path, _new_line(), replace=False)
        mode = path.stat().st_mode
        text = path.read_bytes()
    except FileNotFoundError:
        raise StartError(
            f"the key file {path} is missing, and this store was made with one: "
            "put a copy of the first server's key file there, or name it with --key-file"
        ) from None
    except OSError as error:
        raise file_error(f"cannot use the key file {path}", error) from None
    # A group may read it, because that is how Kubernetes hands a secret to a process that is not root.
    if os.name == "posix" and mode & stat.S_IRWXO:
        raise StartError(f"the key file {path} is open to every user of this machine: run chmod 600 on it")
    try:
        material = bytes.fromhex(text.decode())
    except ValueError:
        material = b""
    if not material or len(material) % KEY_BYTES:
        raise StartError(f"{path} is not a key file: each line must hold {2 * KEY_BYTES} hexadecimal digits")
    return [Key(material[start : start + KEY_BYTES]) for start in range(0, len(material), KEY_BYTES)]


def add_key(path: Path) -> Key:
    """Puts a new key at the top of the file, durably."""
    try:
        write_private(path.resolve(), _new_line() + path.read_text("ascii"), replace=True)
    except OSError as error:
        raise StartError(
            f"cannot add a key to {path}: {error.strerror}. Put a line from `openssl rand -hex 32` at the top of "
            "every server's key file yourself, keeping the other lines, then rotate again"
        ) from None
    return read_keys(path, create=False)[0]


def _new_line() -> str:
    return os.urandom(KEY_BYTES).hex() + "\n"
