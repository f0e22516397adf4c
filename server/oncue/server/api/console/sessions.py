"""The console's cookies. They are sealed with the key that all servers share."""

import base64
import hmac
import json
import secrets
from dataclasses import asdict, dataclass
from typing import Any

from cryptography.exceptions import InvalidTag
from starlette.requests import Request
from starlette.responses import Response

from oncue.server.access import Keyring, sign_ins
from oncue.server.api.http import web
from oncue.server.times import SECOND

NOTICE_SECONDS = 30
FLOW_SECONDS = 900


@dataclass(frozen=True, slots=True)
class Session:
    sign_in_id: str
    csrf: str

    def made(self, csrf: str) -> bool:
        return hmac.compare_digest(self.csrf.encode(), csrf.encode())


class Cookies:
    def __init__(self, keyring: Keyring) -> None:
        self._keyring = keyring

    @property
    def _prefix(self) -> str:
        # Browsers share cookies among a host's ports, and two servers on one machine must not sign each other out.
        return f"oncue-{self._keyring.key.derive('cookie name')[:4].hex()}"

    def session(self, request: Request) -> Session | None:
        fields = self._read(request, "session")
        return Session(**fields) if fields else None

    def leave_session(self, request: Request, response: Response, sign_in_id: str) -> None:
        session = Session(sign_in_id, secrets.token_urlsafe(18))
        self._write(request, response, "session", asdict(session), sign_ins.LIFE // SECOND)

    def drop_session(self, response: Response) -> None:
        response.delete_cookie(f"{self._prefix}-session")

    def leave_notice(self, request: Request, response: Response, text: str, tone: str) -> None:
        """For the page that comes after a redirect."""
        self._write(request, response, "notice", {"text": text[:400], "tone": tone}, NOTICE_SECONDS)

    def notice(self, request: Request) -> dict[str, str]:
        return self._read(request, "notice") or {}

    def drop_notice(self, response: Response) -> None:
        response.delete_cookie(f"{self._prefix}-notice")

    def leave_flow(self, request: Request, response: Response, flow: dict[str, Any]) -> None:
        """What ties the provider's answer to the browser that went there."""
        self._write(request, response, "flow", flow, FLOW_SECONDS)

    def flow(self, request: Request) -> dict[str, Any] | None:
        return self._read(request, "flow") or None

    def drop_flow(self, response: Response) -> None:
        response.delete_cookie(f"{self._prefix}-flow")

    def _write(self, request: Request, response: Response, name: str, value: object, seconds: int) -> None:
        sealed = self._keyring.key.seal(json.dumps(value, ensure_ascii=False).encode(), "cookie", name)
        secure = web.is_secure(request)
        text = base64.urlsafe_b64encode(sealed).decode().rstrip("=")
        response.set_cookie(f"{self._prefix}-{name}", text, seconds, secure=secure, httponly=True, samesite="lax")

    def _read(self, request: Request, name: str) -> Any:
        text = request.cookies.get(f"{self._prefix}-{name}", "")
        try:
            return json.loads(self._keyring.key.unseal(base64.urlsafe_b64decode(text + "=="), "cookie", name))
        except (ValueError, InvalidTag):
            return None
