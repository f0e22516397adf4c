"""The OpenID Connect provider: the authorization code flow with PKCE, and refreshing. Authlib does the protocol."""

import hmac
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from oncue.client.settings import is_loopback
from oncue.server.errors import Denied, StartError, Unavailable
from oncue.server.settings import OidcSettings

TIMEOUT_SECONDS = 15
# Some providers refuse a scope that they do not know, so these are asked for only where they are offered.
OPTIONAL_SCOPES = ("profile", "email", "groups", "offline_access")


class Gone(Denied):
    """The provider no longer honours a code or a refresh token."""


@dataclass(frozen=True, slots=True)
class Identity:
    issuer: str
    subject: str
    verified_email: str
    nickname: str  # the person may have chosen it, so it proves nothing
    groups: frozenset[str]
    refresh_token: str = field(repr=False)


class Provider:
    def __init__(self, settings: OidcSettings) -> None:
        try:
            from authlib.integrations.starlette_client import OAuth
        except ImportError:
            raise StartError("--oidc-issuer needs an extra: pip install 'oncue[oidc]'") from None
        url = urlsplit(settings.issuer)
        if url.scheme != "https" and not (url.scheme == "http" and is_loopback(url.hostname or "")):
            raise StartError(f"--oidc-issuer must be an https:// URL, which {settings.issuer} is not")
        self.settings = settings
        self._app: Any = OAuth().register(
            "provider",
            client_id=settings.client_id,
            client_secret=settings.client_secret or None,
            server_metadata_url=f"{settings.issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={"code_challenge_method": "S256", "timeout": TIMEOUT_SECONDS},
        )

    async def begin(self, callback: str, *, ask_consent: bool) -> tuple[str, dict[str, Any]]:
        """Gives the provider's URL for the browser, and what `finish` must be given when it comes back."""
        with self._errors():
            offered = (await self._app.load_server_metadata()).get("scopes_supported", OPTIONAL_SCOPES[:2])
            scopes = self.settings.scopes or " ".join(["openid", *(s for s in OPTIONAL_SCOPES if s in offered)])
            prompt = {"prompt": "consent"} if ask_consent else {}
            flow = await self._app.create_authorization_url(callback, scope=scopes, **prompt)
        # The standard lets a provider withhold a refresh token until it has been told to ask for consent.
        may_ask = not ask_consent and "offline_access" in scopes.split()
        return flow.pop("url"), {**flow, "callback": callback, "may_ask_consent": may_ask}

    async def finish(self, flow: Mapping[str, Any], answer: Mapping[str, str]) -> Identity:
        if not hmac.compare_digest(flow["state"].encode(), answer.get("state", "").encode()):
            raise Denied("this sign-in was not begun in this browser; try again")
        if error := answer.get("error"):
            raise Denied(f"the provider refused: {answer.get('error_description') or error}")
        with self._errors():
            token = await self._app.fetch_access_token(
                flow["callback"], code=answer.get("code", ""), code_verifier=flow["code_verifier"]
            )
            claims = await self._app.parse_id_token(token, nonce=flow["nonce"])
            if claims is None:
                raise Denied("the provider sent no ID token; the scopes must include openid")
            return await self._identity(token, claims, claims["sub"])

    async def refresh(self, subject: str, refresh_token: str, keep: Callable[[str], None]) -> Identity:
        """Raises Gone if the provider no longer knows the person, and Unavailable if it cannot say.

        A refresh token may be good for one use, so `keep` is given its successor before anything else can fail.
        """
        with self._errors():
            token = await self._app.fetch_access_token(grant_type="refresh_token", refresh_token=refresh_token)
            keep(token.get("refresh_token") or refresh_token)
            return await self._identity(token, await self._app.parse_id_token(token, nonce=None) or {}, subject)

    async def _identity(self, token: Any, claims: Mapping[str, Any], subject: str) -> Identity:
        metadata, groups_claim = await self._app.load_server_metadata(), self.settings.groups_claim
        found = [claims]
        if groups_claim not in claims and "userinfo_endpoint" in metadata:
            found.append(await self._app.userinfo(token=token))
        if any(each.get("sub") != subject for each in found if each):
            raise Denied("the provider answered for another person")
        merged = {name: value for each in found for name, value in each.items()}
        groups = merged.get(groups_claim) or []
        return Identity(
            issuer=metadata["issuer"],
            subject=subject,
            verified_email=str(merged.get("email", "")) if merged.get("email_verified") is True else "",
            nickname=str(merged.get("preferred_username") or merged.get("email") or "person"),
            groups=frozenset(map(str, groups if isinstance(groups, list) else [groups])),
            refresh_token=token.get("refresh_token") or "",
        )

    @contextmanager
    def _errors(self) -> Iterator[None]:
        import httpx2
        from authlib.common.errors import AuthlibBaseError

        try:
            yield
        except AuthlibBaseError as error:
            kind = Gone if error.error == "invalid_grant" else Unavailable
            raise kind(f"signing in through {self.settings.issuer} failed: {error}") from None
        except (httpx2.HTTPError, ValueError, RuntimeError) as error:
            cause = str(error).partition("\n")[0] or type(error).__name__
            raise Unavailable(f"the provider {self.settings.issuer} gives no usable answer: {cause}") from None
