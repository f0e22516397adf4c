"""Links that sign in to the console once."""

import secrets
import time
from collections.abc import Callable

from oncue.server.access import VIEWER, Caller, tokens
from oncue.server.api.operations.registry import operation
from oncue.server.errors import Unauthenticated
from oncue.server.runtime.core import Core
from oncue.v1 import server_service_pb2 as pb

LINK_SECONDS = 3600
MAX_PER_TOKEN = 20


class Links:
    """The unused links of this process. Each stands for a token, and is worth nothing once that is revoked."""

    def __init__(self) -> None:
        self.console_url: Callable[[], str] = str  # set by the console, which learns its port only when it listens
        self._by_token: dict[str, dict[str, float]] = {}  # the digest of each code, and when it expires

    def make(self, token_id: str) -> str:
        code, unused = secrets.token_urlsafe(24), self._by_token.setdefault(token_id, {})
        if len(unused) >= MAX_PER_TOKEN:
            del unused[next(iter(unused))]
        unused[tokens.digest(code)] = time.time() + LINK_SECONDS
        return f"{self.console_url()}/sign-in?code={code}"

    def use(self, code: str) -> str:
        """Gives the id of the token."""
        digest = tokens.digest(code)
        for token_id, unused in self._by_token.items():
            if unused.pop(digest, 0) > time.time():
                return token_id
        raise Unauthenticated("this link has been used, or has expired; `oncue console` prints a new one")


LINKS = Links()


@operation("CreateSignInLink")
async def create_sign_in_link(core: Core, caller: Caller, request: pb.CreateSignInLinkRequest) -> pb.SignInLink:
    caller.require_anywhere(VIEWER)
    return pb.SignInLink(url=LINKS.make(caller.token_id))
