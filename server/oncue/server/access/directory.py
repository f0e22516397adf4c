"""The users and their tokens, held in memory by the leading server."""

import asyncio
import hmac
import logging
import time
from dataclasses import dataclass, replace

from sqlalchemy import Connection, select

from oncue.server.access import tokens
from oncue.server.access.callers import ADMIN, ALL_PROJECTS, NO_TOKEN, Caller
from oncue.server.access.crypto.key import Key
from oncue.server.access.crypto.keyring import ADMIN_TOKEN_ID, Keyring, read_setting
from oncue.server.access.oidc.provider import Provider
from oncue.server.access.open_calls import OpenCalls
from oncue.server.access.secrets import Secrets
from oncue.server.access.sign_ins import SignIns
from oncue.server.access.throttling import Guesses
from oncue.server.engine.changes import Changes
from oncue.server.errors import Denied, Unauthenticated, WrongState
from oncue.server.store import tables
from oncue.server.times import MINUTE
from oncue.v1 import access_service_pb2 as pb

log = logging.getLogger(__name__)

# This user always exists and is always an admin, so no change can lock everybody out.
ADMIN_USER = "admin"
BAD_TOKEN = "the token is not valid: it is mistyped, revoked, or another server's"
NO_PROJECT = ""  # of the secrets that the server keeps for itself
ADMIN_TOKEN_USED_AT = "admin_token_used_at"
# A token's last use is exact in memory, and written down no more often than this.
SAVE_USE_EVERY = 10 * MINUTE


@dataclass(slots=True)
class Credential:
    token: pb.Token
    digest: str
    caller: Caller
    expires_at: int = 0
    used_at: int = 0

    def has_expired(self, now: int) -> bool:
        return 0 < self.expires_at <= now

    def describe(self) -> pb.Token:
        token = pb.Token()
        token.MergeFrom(self.token)
        if self.used_at:
            token.last_used_at.FromMicroseconds(self.used_at)
        return token


class Access(Secrets):
    """Changes take effect in memory at once, and are put into `changes` for the next commit."""

    def __init__(self, connection: Connection, keyring: Keyring) -> None:
        super().__init__(connection, keyring.key)
        self.keyring = keyring
        self.provider: Provider | None = None
        self._job_key: Key | None = None
        self.rotating = asyncio.Lock()
        self.calls = OpenCalls()
        self.sign_ins = SignIns(connection)
        self.guesses = Guesses()
        self.slow_guess = self.guesses.slow
        self.users = {ADMIN_USER: pb.User(name=ADMIN_USER, roles={ALL_PROJECTS: ADMIN})}
        self.users.update((name, pb.User.FromString(body)) for name, body in connection.execute(select(tables.users)))
        self.credentials: dict[str, Credential] = {}
        for _, digest, body in connection.execute(select(tables.tokens)):
            self._admit(pb.Token.FromString(body), digest)
        self._admit_admin_token(
            read_setting(connection, ADMIN_TOKEN_ID) or "", read_setting(connection, ADMIN_TOKEN_USED_AT)
        )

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
        return self._use(credential)

    def _use(self, credential: Credential) -> Caller:
        now = time.time_ns() // 1000
        if credential.has_expired(now):
            raise Unauthenticated(f"the token expired at {credential.token.expires_at.ToJsonString()[:19]}Z")
        credential.used_at = now
        return credential.caller

    def caller_for(self, user: str) -> Caller:
        """A user that does not exist has no roles."""
        return Caller(user, roles=dict(self.users[user].roles) if user in self.users else {})

    def caller_for_token(self, token_id: str) -> Caller:
        """The present rights of a caller who has shown that token before."""
        if token_id not in self.credentials:
            raise Unauthenticated(BAD_TOKEN)
        return self._use(self.credentials[token_id])

    @property
    def job_key(self) -> Key:
        """Signs the credentials of running jobs. Like the admin token that it comes from, it outlives a rotation."""
        if self._job_key is None:
            self._job_key = Key(self.keyring.admin_secret(self.admin_token_id).encode())
        return self._job_key

    def claimed_queues(self) -> set[str]:
        return {queue for credential in self.credentials.values() for queue in credential.token.queues}

    def put_user(self, changes: Changes, user: pb.User) -> None:
        if user.name == ADMIN_USER and user.roles.get(ALL_PROJECTS) != ADMIN:
            raise WrongState(f'user "{ADMIN_USER}" is built in and keeps the admin role in all projects')
        before = self.caller_for(user.name)
        self.users[user.name] = user
        changes.put("users", (user.name,), user.SerializeToString())
        for credential in self.credentials_of(user.name):
            credential.caller = self._caller_of(credential.token)
        after = self.caller_for(user.name)
        if not all(after.may(role, project) for project, role in before.roles.items()):
            self.calls.end(lambda caller: caller.user == user.name, Denied, f'user "{user.name}" has lost a role')

    def delete_user(self, changes: Changes, name: str) -> None:
        if name == ADMIN_USER:
            raise WrongState(f'user "{ADMIN_USER}" is built in and cannot be deleted')
        self.revoke_all(changes, name)
        del self.users[name]
        changes.delete("users", (name,))

    def revoke_all(self, changes: Changes, user: str) -> None:
        """A user's tokens, and the provider's refresh token for them."""
        for credential in self.credentials_of(user):
            self.revoke_token(changes, credential.token.id)
        if (NO_PROJECT, user) in self.set_at:
            self.delete_secret(changes, NO_PROJECT, user)

    def create_token(self, changes: Changes, token: pb.Token, now: int, life: int = 0) -> str:
        """Completes the token, and gives its text."""
        token.id = tokens.new_id()
        token.created_at.FromMicroseconds(now)
        if life:
            token.expires_at.FromMicroseconds(now + life)
        secret = tokens.new_secret()
        digest = tokens.digest(secret)
        self._admit(token, digest)
        changes.put("tokens", (token.id,), digest, token.SerializeToString())
        return tokens.join(token.id, secret, self.keyring.fingerprint)

    def review_tokens(self, changes: Changes, now: int) -> None:
        """Ends the open calls of expired tokens, and writes down when the others were last used."""
        in_use = self.calls.token_ids()
        expired = {token_id for token_id, each in self.credentials.items() if each.has_expired(now)}
        if expired & in_use:
            self.calls.end(lambda caller: caller.token_id in expired, Unauthenticated, "the token has expired")
        for token_id, credential in list(self.credentials.items()):
            token = credential.token
            if token_id in in_use and token_id not in expired:
                credential.used_at = now  # an agent shows its token once, and stays for months
            if token.session and token_id in expired:
                self.revoke_token(changes, token_id)
            elif credential.used_at - token.last_used_at.ToMicroseconds() >= SAVE_USE_EVERY:
                token.last_used_at.FromMicroseconds(credential.used_at)
                if token_id == self.admin_token_id:
                    changes.put("settings", (ADMIN_TOKEN_USED_AT,), str(credential.used_at))
                else:
                    changes.put("tokens", (token_id,), credential.digest, token.SerializeToString())

    def revoke_token(self, changes: Changes, token_id: str) -> None:
        """The data folder's token gets a successor: call `write_admin_token` after the commit."""
        del self.credentials[token_id]
        if token_id == self.admin_token_id:
            self._admit_admin_token(tokens.new_id())
            changes.put("settings", (ADMIN_TOKEN_ID,), self.admin_token_id)
            changes.delete("settings", (ADMIN_TOKEN_USED_AT,))
        else:
            changes.delete("tokens", (token_id,))
        self.calls.end(lambda caller: caller.token_id == token_id, Unauthenticated, "the token has been revoked")

    def write_admin_token(self) -> None:
        try:
            self.keyring.write_admin_token(self.admin_token_id)
        except OSError as error:  # a full disk must not keep a server from leading
            log.warning("cannot write %s: %s", self.keyring.admin_token_path, error.strerror)

    def _admit(self, token: pb.Token, digest: str) -> None:
        times = token.expires_at.ToMicroseconds(), token.last_used_at.ToMicroseconds()
        self.credentials[token.id] = Credential(token, digest, self._caller_of(token), *times)

    def _caller_of(self, token: pb.Token) -> Caller:
        if token.user:
            return replace(self.caller_for(token.user), token_id=token.id, in_person=token.session)
        return Caller(token_id=token.id, queues=frozenset(token.queues))

    def _admit_admin_token(self, token_id: str, used_at: str | None = None) -> None:
        self.admin_token_id = token_id
        self._job_key = None
        token = pb.Token(id=token_id, name=self.keyring.admin_token_path.name, user=ADMIN_USER)
        if used_at:
            token.last_used_at.FromMicroseconds(int(used_at))
        self._admit(token, tokens.digest(self.keyring.admin_secret(token_id)))

    def credentials_of(self, user: str) -> list[Credential]:
        return [credential for credential in self.credentials.values() if credential.token.user == user]
