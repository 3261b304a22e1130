"""Access control: logins, roles, and requests that other web sites make from an operator's browser."""

import re

from anyio import CapacityLimiter, to_thread
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from minefire.edge.page.accounts import Accounts, User
from minefire.edge.setting_types import is_loopback
from minefire.edge.settings import PageSettings

_SECURITY_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="minefire", charset="UTF-8"'}
_MAX_WAITING_LOGINS = 16


class Guard:
    """Middleware that refuses a request, or passes it on with `request.user` set."""

    def __init__(self, app: ASGIApp, settings: PageSettings) -> None:
        self._app = app
        self._accounts = Accounts(settings)
        self._hashing = CapacityLimiter(1)  # Wrong passwords must not take the processor from the cameras.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SECURITY_HEADERS)
            await send(message)

        refusal = await self._authenticate(scope) or _authorise(scope)
        await (refusal or self._app)(scope, receive, send_with_headers)

    async def _authenticate(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if not self._accounts.are_required:
            # Any web site can point its own name at 127.0.0.1, but cannot change this header.
            if not is_loopback(re.sub(r":\d+$", "", headers.get("host", "")).strip("[]").lower()):
                return PlainTextResponse("Without a password, this page answers only to localhost.", 403)
            scope["user"] = User()
            return None
        if scope["path"] == "/healthz":
            scope["user"] = User(role="viewer")
            return None
        scheme, _, login = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "basic":
            return PlainTextResponse("This page needs a user name and password.", 401, _CHALLENGE)
        if not (user := self._accounts.recognise(login)):
            if self._hashing.statistics().tasks_waiting >= _MAX_WAITING_LOGINS:
                return PlainTextResponse("Too many logins at once. Try again.", 429)
            user = await to_thread.run_sync(self._accounts.verify, login, limiter=self._hashing)
        scope["user"] = user
        return None if user else PlainTextResponse("Wrong password or user name.", 401, _CHALLENGE)


def _authorise(scope: Scope) -> Response | None:
    headers = Headers(scope=scope)
    if scope["method"] in ("GET", "HEAD"):
        return None
    if scope["user"].role != "operator":
        return PlainTextResponse("A viewer cannot do this.", 403)
    # Another site can send JSON only after a CORS preflight, which is never granted.
    if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        return PlainTextResponse("Send Content-Type: application/json.", 415)
    if "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host"):
        return PlainTextResponse("Requests from other sites are refused.", 403)
    return None
