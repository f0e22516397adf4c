"""The users and their tokens, held in memory by the leading server."""

import hmac
import logging
from collections.abc import Collection
from dataclasses import dataclass, replace

from sqlalchemy import Connection, select

from oncue.server.access import tokens
from oncue.server.access.callers import ADMIN, ALL_PROJECTS, NO_TOKEN, Caller
from oncue.server.access.crypto.keyring import ADMIN_TOKEN_ID, Keyring, read_setting
from oncue.server.access.open_calls import OpenCalls
from oncue.server.access.secrets import Secrets
from oncue.server.access.sign_ins import SignIns
from oncue.server.access.throttling import Guesses
from oncue.server.engine.changes import Changes
from oncue.server.errors import Denied, Unauthenticated, WrongState
from oncue.server.store import tables
from oncue.v1 import access_service_pb2 as pb

log = logging.getLogger(__name__)

# This user always exists and is always an admin, so no change can lock everybody out.
ADMIN_USER = "admin"
BAD_TOKEN = "the token is not valid: it is mistyped, revoked, or another server's"


@dataclass(slots=True)
class Credential:
    token: pb.Token
    digest: str
    caller: Caller


class Access(Secrets):
    """Changes take effect in memory at once, and are put into `changes` for the next commit."""

    def __init__(self, connection: Connection, keyring: Keyring) -> None:
        super().__init__(connection, keyring.key)
        self.keyring = keyring
        self.calls = OpenCalls()
        self.sign_ins = SignIns(connection)
        self.guesses = Guesses()
        self.slow_guess = self.guesses.slow
        self.users = {ADMIN_USER: pb.User(name=ADMIN_USER, roles={ALL_PROJECTS: ADMIN})}
        self.users.update((name, pb.User.FromString(body)) for name, body in connection.execute(select(tables.users)))
        self.credentials: dict[str, Credential] = {}
        for _, digest, body in connection.execute(select(tables.tokens)):
            self._admit(pb.Token.FromString(body), digest)
        self._admit_admin_token(read_setting(connection, ADMIN_TOKEN_ID) or "")

    @classmethod
    def load(cls, connection: Connection, keyring: Keyring) -> "Access":
        access = cls(connection, keyring)
        access.write_admin_token()  # another leader may have replaced it
        return access

    def authenticate(self, text: str) -> Caller:
        token_id, secret = tokens.split(text)
        credential = self.credentials.get(token_id)
        if credential is None or not hmac.compare_digest(credential.digest, tokens.digest(secret)):
            raise Unauthenticated(BAD_TOKEN if text else NO_TOKEN)
        return credential.caller

    def caller_for(self, user: str) -> Caller:
        """A user that does not exist has no roles."""
        return Caller(user, roles=dict(self.users[user].roles) if user in self.users else {})

    def caller_for_token(self, token_id: str) -> Caller:
        """The present rights of a caller who has shown that token before."""
        if token_id not in self.credentials:
            raise Unauthenticated(BAD_TOKEN)
        return self.credentials[token_id].caller

    def claimed_queues(self) -> set[str]:
        return {queue for credential in self.credentials.values() for queue in credential.token.queues}

    def put_user(self, changes: Changes, user: pb.User) -> None:
        if user.name == ADMIN_USER and user.roles.get(ALL_PROJECTS) != ADMIN:
            raise WrongState(f'user "{ADMIN_USER}" is built in and keeps the admin role in all projects')
        before = self.caller_for(user.name)
        self.users[user.name] = user
        changes.put("users", (user.name,), user.SerializeToString())
        for credential in self._credentials_of(user.name):
            self._admit(credential.token, credential.digest)
        after = self.caller_for(user.name)
        if not all(after.may(role, project) for project, role in before.roles.items()):
            self.calls.end(lambda caller: caller.user == user.name, Denied, f'user "{user.name}" has lost a role')

    def delete_user(self, changes: Changes, name: str) -> None:
        if name == ADMIN_USER:
            raise WrongState(f'user "{ADMIN_USER}" is built in and cannot be deleted')
        for credential in self._credentials_of(name):
            self.revoke_token(changes, credential.token.id)
        del self.users[name]
        changes.delete("users", (name,))

    def create_token(
        self, changes: Changes, name: str, user: str, queues: Collection[str], now: int
    ) -> tuple[pb.Token, str]:
        token = pb.Token(id=tokens.new_id(), name=name, user=user, queues=sorted(queues))
        token.created_at.FromMicroseconds(now)
        secret = tokens.new_secret()
        digest = tokens.digest(secret)
        self._admit(token, digest)
        changes.put("tokens", (token.id,), digest, token.SerializeToString())
        return token, tokens.join(token.id, secret, self.keyring.fingerprint)

    def revoke_token(self, changes: Changes, token_id: str) -> None:
        """The data folder's token gets a successor: call `write_admin_token` after the commit."""
        del self.credentials[token_id]
        if token_id == self.admin_token_id:
            self._admit_admin_token(tokens.new_id())
            changes.put("settings", (ADMIN_TOKEN_ID,), self.admin_token_id)
        else:
            changes.delete("tokens", (token_id,))
        self.calls.end(lambda caller: caller.token_id == token_id, Unauthenticated, "the token has been revoked")

    def write_admin_token(self) -> None:
        try:
            self.keyring.write_admin_token(self.admin_token_id)
        except OSError as error:  # a full disk must not keep a server from leading
            log.warning("cannot write %s: %s", self.keyring.admin_token_path, error.strerror)

    def _admit(self, token: pb.Token, digest: str) -> None:
        if token.user:
            caller = replace(self.caller_for(token.user), token_id=token.id)
        else:
            caller = Caller(token_id=token.id, queues=frozenset(token.queues))
        self.credentials[token.id] = Credential(token, digest, caller)

    def _admit_admin_token(self, token_id: str) -> None:
        self.admin_token_id = token_id
        token = pb.Token(id=token_id, name=self.keyring.admin_token_path.name, user=ADMIN_USER)
        self._admit(token, tokens.digest(self.keyring.admin_secret(token_id)))

    def _credentials_of(self, user: str) -> list[Credential]:
        return [credential for credential in self.credentials.values() if credential.token.user == user]
