"""Keeps other sites out, and those who lack the token."""

import base64
import hashlib
import hmac
import ipaddress
import logging
import os
import re
from urllib.parse import urlsplit

from starlette.authentication import AuthenticationBackend, AuthenticationError
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from incremental_info._reports.text import printable

_LOG = logging.getLogger("incremental_info.monitor")
TOKEN_VARIABLE = "INCREMENTAL_INFO_TOKEN"
_OPEN_ROUTES = re.compile(r"(/streams/[^/]+)?/(healthz|readyz)")
_MOST_HOSTS_LOGGED = 20
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def _is_known(host: str, names: set[str]) -> bool:
    """A hostile site can point its own name at this address, but cannot pose as an address."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name in names or bool(ipaddress.ip_address(name))
    except ValueError:
        return False


def for_known_hosts(app: ASGIApp, names: set[str]) -> ASGIApp:
    refused: set[str] = set()

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        known = _is_known(host := Headers(scope=scope).get("host", ""), names)
        if not known and host not in refused and len(refused) < _MOST_HOSTS_LOGGED:
            refused.add(host)
            _LOG.warning(
                "Refused a request for the host %r. If that name is yours, add it with "
                "--allow-host, or in Python with allowed_hosts.",
                printable(host.rsplit(":", 1)[0]),
            )
        refusal = PlainTextResponse("Unknown host name: add it with --allow-host.\n", 400)
        await (app if known else refusal)(scope, receive, send_with_headers)

    return guarded


def is_this_machine(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def token_in_environment() -> str:
    """A blank one is a secret that failed to load, and must not open the server to all."""
    if not (token := os.environ.get(TOKEN_VARIABLE, "").strip()) and TOKEN_VARIABLE in os.environ:
        raise ValueError(f"{TOKEN_VARIABLE} is blank: give it a value, or unset it")
    return token


class _TokenCheck(AuthenticationBackend):
    def __init__(self, token: str) -> None:
        # Digests have one length, so the time of a comparison does not tell the token's.
        self._digest = hashlib.sha256(os.fsencode(token)).digest()

    def _is_given(self, header: str) -> bool:
        scheme, _, given = header.encode("latin-1").partition(b" ")
        try:
            if scheme.lower() == b"basic":
                given = base64.b64decode(given).partition(b":")[2]
        except ValueError:
            return False
        is_right = hmac.compare_digest(hashlib.sha256(given.strip()).digest(), self._digest)
        return is_right and scheme.lower() in (b"basic", b"bearer")

    async def authenticate(self, conn: HTTPConnection) -> None:
        conn.scope["may_know"] = self._is_given(conn.headers.get("authorization", ""))
        if not (conn.scope["may_know"] or _OPEN_ROUTES.fullmatch(conn.scope["path"])):
            raise AuthenticationError


def _ask_for_token(connection: HTTPConnection, error: Exception) -> Response:
    text = "Give the token, as a bearer token or as the password of any user.\n"
    return PlainTextResponse(
        text, 401, {"WWW-Authenticate": 'Basic realm="incremental-info", charset="UTF-8"'}
    )


def needing_token(app: ASGIApp, token: str) -> ASGIApp:
    return AuthenticationMiddleware(app, _TokenCheck(token), _ask_for_token)
