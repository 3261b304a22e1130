"""Keeps other people, and other web sites in the operator's browser, away from the page."""

import base64
import hashlib
import hmac
import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from minefire.edge.setting_types import is_loopback, reveal
from minefire.edge.settings import PageSettings

_SAFETY_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, settings: PageSettings) -> None:
        self._app = app
        password = reveal(settings.password)
        self._login = password and _digest(base64.b64encode(f"{settings.username}:{password}".encode()))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SAFETY_HEADERS)
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, send_safely)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if self._login:
            scheme, _, login = headers.get("authorization", "").partition(" ")
            is_known = scheme.lower() == "basic" and hmac.compare_digest(_digest(login.encode()), self._login)
            if not is_known and scope["path"] != "/healthz":
                challenge = {"WWW-Authenticate": 'Basic realm="minefire", charset="UTF-8"'}
                return PlainTextResponse("This page needs a user name and password.", 401, challenge)
        elif not is_loopback(re.sub(r":\d+$", "", host).strip("[]").lower()):
            # Any web site can point its own name at 127.0.0.1, but cannot change this header.
            return PlainTextResponse("Without a password, this page answers only to localhost.", 403)
        if scope["method"] not in ("GET", "HEAD"):
            # Another site can send JSON only after a CORS preflight, which is never granted.
            if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
                return PlainTextResponse("Send Content-Type: application/json.", 415)
            if "origin" in headers and headers["origin"].partition("://")[2] != host:
                return PlainTextResponse("Requests from other sites are refused.", 403)
        return None


def _digest(login: bytes) -> bytes:
    """Of one length, so that comparing it gives nothing away."""
    return hashlib.sha256(login).digest()
