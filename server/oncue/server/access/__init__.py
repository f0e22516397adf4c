"""Who may do what: users, tokens, roles, secrets and TLS."""

from oncue.server.access.callers import ADMIN, ANONYMOUS, EDITOR, OPERATOR, VIEWER, Caller
from oncue.server.access.crypto.keyring import Keyring, open_keyring
from oncue.server.access.directory import Access

__all__ = ["ADMIN", "ANONYMOUS", "EDITOR", "OPERATOR", "VIEWER", "Access", "Caller", "Keyring", "open_keyring"]
