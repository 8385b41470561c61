"""What every request must pass before any route sees it."""

import ipaddress
import secrets
import time
from collections.abc import Collection, Mapping
from typing import Literal
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

Role = Literal["tester", "administrator"]

LARGEST_BODY = 5_000_000
# Mail services allow attachments of 25 to 35 MB, and encoding adds a third.
LARGEST_MAIL = 50_000_000
# For each role at each address: so many requests at once, and then so many a second.
BURST, RATE = 600, 30
_MOST_CLIENTS = 10_000
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


class _Refusal(Exception):
    def __init__(self, status: int, detail: str, headers: Mapping[str, str] | None = None) -> None:
        self.response = JSONResponse({"detail": detail}, status, headers)


class Guard:
    """Checks the host, the origin, the rate, the token and the size. It puts the role in the state.

    A page elsewhere can point a name of its own at this machine, but not an address. So any address
    is a valid host, and only these `names` are.
    """

    def __init__(self, app: ASGIApp, tokens: Mapping[Role, str], names: Collection[str]) -> None:
        self._app, self._tokens = app, tokens
        self._names = {"localhost", *map(str.lower, names)}
        self._buckets: dict[tuple[str, Role | None], tuple[float, float]] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        headers, is_api = Headers(scope=scope), scope["path"].startswith("/api/")
        try:
            self._check_source(headers, is_api)
            role = self._role(headers)
            self._check_rate((scope.get("client") or [""])[0], role)
            if is_api and role is None:
                detail = "send one of the tokens that the server printed, as Authorization: Bearer"
                raise _Refusal(401, detail, {"WWW-Authenticate": "Bearer"})
            limit = LARGEST_MAIL if scope["path"] == "/api/mail" else LARGEST_BODY
            unread = [{"type": "http.request", "body": await _body(headers, receive, limit)}]
        except _Refusal as refusal:
            await refusal.response(scope, receive, send_with_headers)
            return

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self._app({**scope, "state": {"role": role}}, replay, send_with_headers)

    def _check_source(self, headers: Headers, is_api: bool) -> None:
        host = headers.get("host", "").lower()
        if not self._is_ours(host):
            raise _Refusal(400, "this host name is not allowed; start the server with --allow-host")
        is_foreign = headers.get("origin", f"http://{host}").lower() not in (
            f"http://{host}",
            f"https://{host}",
        )
        # A link may lead to the page, which holds no data.
        if is_foreign or (
            is_api and headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        ):
            raise _Refusal(403, "requests from other sites are refused")

    def _is_ours(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return "@" not in host and (name in self._names or bool(ipaddress.ip_address(name)))
        except ValueError:
            return False

    def _role(self, headers: Headers) -> Role | None:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        matches = (
            role
            for role, token in self._tokens.items()
            if secrets.compare_digest(given.encode(), token.encode())
        )
        return next(matches, None) if scheme.lower() == "bearer" else None

    def _check_rate(self, address: str, role: Role | None) -> None:
        """Take one request from the client's token bucket."""
        now = time.monotonic()
        left, then = self._buckets.pop((address, role), (BURST, now))
        left = min(left + (now - then) * RATE, BURST)
        self._buckets[address, role] = left - (left >= 1), now
        if len(self._buckets) > _MOST_CLIENTS:
            del self._buckets[next(iter(self._buckets))]
        if left < 1:
            detail = f"too many requests; the limit is {RATE} a second, after the first {BURST}"
            raise _Refusal(429, detail, {"Retry-After": "1"})


async def _body(headers: Headers, receive: Receive, limit: int) -> bytes:
    too_large = _Refusal(413, f"the request is too large; the limit is {limit:,} bytes")
    if int(headers.get("content-length", 0)) > limit:
        raise too_large
    body, has_more = bytearray(), True
    while has_more:
        message = await receive()
        if message["type"] != "http.request":
            raise _Refusal(400, "the request was cut short")
        body += message.get("body", b"")
        has_more = message.get("more_body", False)
        if len(body) > limit:
            raise too_large
    return bytes(body)
