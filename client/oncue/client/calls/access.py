"""Calls about users, tokens, secrets, the audit trail and the server itself."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from datetime import timedelta

from oncue.client.calls.base import Base, enum_value, text_list
from oncue.client.results import AuditEntry, NewToken, Secret, Server, Token, User
from oncue.v1 import access_service_pb2 as pb
from oncue.v1 import server_service_pb2 as server


class AccessCalls(Base):
    async def whoami(self) -> User:
        """The user of this client's token."""
        return User(await self._call("AccessService/WhoAmI", pb.WhoAmIRequest(), pb.User))

    async def set_user(
        self,
        name: str,
        *,
        roles: Mapping[str, str | None] | None = None,
        sees: Mapping[str, Sequence[str]] | None = None,
    ) -> User:
        """Create or change a user. `roles` is by project, "*" for all; None removes a role, and [] a grant."""
        request = pb.SetUserRequest(
            name=name,
            roles={
                project: enum_value(pb.Role, role) if role else pb.ROLE_UNSPECIFIED
                for project, role in (roles or {}).items()
            },
            sees={label: pb.Grant(values=text_list(values)) for label, values in (sees or {}).items()},
        )
        return User(await self._call("AccessService/SetUser", request, pb.User))

    async def users(self) -> list[User]:
        """All users, by name."""
        answer = await self._call("AccessService/ListUsers", pb.ListUsersRequest(), pb.ListUsersResponse)
        return list(map(User, answer.users))

    async def delete_user(self, name: str) -> None:
        """Delete a user and revoke their tokens."""
        await self._call("AccessService/DeleteUser", pb.NameRequest(name=name), pb.Done)

    async def create_token(
        self, *, user: str = "", queues: Sequence[str] = (), name: str = "", expires: timedelta | None = None
    ) -> NewToken:
        """Make a token for a user, or for an agent of these queues. Its `.text` cannot be had again."""
        request = pb.CreateTokenRequest(name=name, user=user, queues=text_list(queues))
        if expires is not None:
            request.expires_in.FromTimedelta(expires)
        return NewToken(await self._call("AccessService/CreateToken", request, pb.CreateTokenResponse))

    async def tokens(self) -> list[Token]:
        """All tokens, oldest first, without their text."""
        answer = await self._call("AccessService/ListTokens", pb.ListTokensRequest(), pb.ListTokensResponse)
        return list(map(Token, answer.tokens))

    async def revoke_token(self, id: str) -> None:
        """Revoke a token and end its open streams."""
        await self._call("AccessService/RevokeToken", pb.NameRequest(name=id), pb.Done)

    async def set_secret(self, name: str, value: str, *, project: str = "") -> str:
        """Store a secret. Returns a warning if it is too short to be masked in output, else ""."""
        request = pb.SetSecretRequest(project=project, name=name, value=value)
        return (await self._call("AccessService/SetSecret", request, pb.SetSecretResponse)).warning

    async def secrets(self, *, project: str = "") -> list[Secret]:
        """The secrets, without their text."""
        request = pb.ListSecretsRequest(project=project)
        return list(
            map(Secret, (await self._call("AccessService/ListSecrets", request, pb.ListSecretsResponse)).secrets)
        )

    async def delete_secret(self, name: str, *, project: str = "") -> None:
        """Delete a secret that no definition uses."""
        await self._call("AccessService/DeleteSecret", pb.DeleteSecretRequest(project=project, name=name), pb.Done)

    async def audit(self, *, limit: int | None = 100) -> list[AuditEntry]:
        """The changes that people made, newest first."""
        request = pb.ListAuditRequest()
        found = await self._pages("AccessService/ListAudit", request, pb.ListAuditResponse, "entries", limit)
        return list(map(AuditEntry, found))

    async def server(self) -> Server:
        """The server's release, zone, clock and CA."""
        return Server(await self._call("ServerService/GetServer", server.GetServerRequest(), server.ServerInfo))

    async def rotate_key(self) -> str:
        """Seal the store's secrets with a new key. Returns the path of the leader's key file, which now has it."""
        answer = await self._call("ServerService/RotateKey", server.RotateKeyRequest(), server.RotateKeyResponse)
        return answer.key_file

    async def rotate_ca(self) -> str:
        """Replace the server's own CA. Returns the new one's fingerprint."""
        answer = await self._call("ServerService/RotateCa", server.RotateCaRequest(), server.RotateCaResponse)
        return answer.fingerprint

    async def sign_in_link(self) -> str:
        """A link that signs in to the console once, as the caller."""
        request = server.CreateSignInLinkRequest()
        return (await self._call("ServerService/CreateSignInLink", request, server.SignInLink)).url

    async def backup(self) -> AsyncGenerator[bytes, None]:
        """The pieces of a backup file."""
        stream = self._transport.stream("ServerService/Backup", server.BackupRequest(), server.BackupPart)
        async with aclosing(stream):
            async for part in stream:
                yield part.data
