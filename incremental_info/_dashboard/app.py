"""The routes, and what guards them."""

import asyncio
import ipaddress
import logging
import threading
import time
from collections.abc import AsyncIterator, Iterable
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlsplit

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import Metric
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from incremental_info._reports.strict_json import strict_json
from incremental_info._reports.text import printable

_STATIC = Path(__file__).parent / "static"
_FRAME_SECONDS = 0.25
_LOG = logging.getLogger("incremental_info.monitor")
_MOST_HOSTS_LOGGED = 20
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class Watched(Protocol):
    def snapshot(self) -> dict[str, Any]: ...
    def collect(self) -> Iterable[Metric]: ...
    def reset_reference(self) -> None: ...
    def unreadiness(self) -> list[str]: ...
    def view(self) -> dict[str, Any]: ...


class _Frames:
    """One frame serves every page, and making them takes a tenth of the time at most."""

    def __init__(self, monitor: Watched) -> None:
        self._monitor = monitor
        self._lock = threading.Lock()
        self._frame, self._good_until = "", 0.0

    def latest(self) -> str:
        with self._lock:
            if time.monotonic() >= self._good_until:
                start = time.thread_time()
                self._frame = f"data: {strict_json(self._monitor.view())}\n\n"
                cost = time.thread_time() - start
                self._good_until = time.monotonic() + max(0.8 * _FRAME_SECONDS, 10 * cost)
            return self._frame


def _is_known(host: str, names: set[str]) -> bool:
    """A hostile site can point its own name at this address, but cannot pose as an address."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name in names or bool(ipaddress.ip_address(name))
    except ValueError:
        return False


def _guarded(app: ASGIApp, names: set[str]) -> ASGIApp:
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


def make_app(monitor: Watched, host_names: set[str], closing: threading.Event) -> ASGIApp:
    frames = _Frames(monitor)

    async def stream() -> AsyncIterator[str]:
        # Nothing queues for a page that has stopped reading: it gets the latest when it resumes.
        while not closing.is_set():
            yield await run_in_threadpool(frames.latest)
            await asyncio.sleep(_FRAME_SECONDS)

    def reset(request: Request) -> Response:
        # Another site can send this header only with our leave, which is never given.
        headers = request.headers
        foreign = headers.get("sec-fetch-site", "same-origin") != "same-origin"
        if foreign or headers.get("x-requested-with") != "incremental-info":
            return PlainTextResponse("Send the header X-Requested-With: incremental-info.\n", 403)
        try:
            monitor.reset_reference()
        except ValueError as error:
            return PlainTextResponse(f"Nothing was reset: {error}.\n", 409)
        return Response(status_code=204)

    def readiness(_: Request) -> Response:
        reasons = monitor.unreadiness()
        return PlainTextResponse("\n".join([*(reasons or ["ok"]), ""]), 503 if reasons else 200)

    def snapshot(_: Request) -> Response:
        return Response(strict_json(monitor.snapshot()), media_type="application/json")

    def metrics(_: Request) -> Response:
        return Response(generate_latest(monitor), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    routes = [
        Route("/", lambda _: FileResponse(_STATIC / "index.html")),
        Route("/healthz", lambda _: PlainTextResponse("ok\n")),
        Route("/readyz", readiness),
        Route("/metrics", metrics),
        Route("/api/snapshot", snapshot),
        Route("/api/events", lambda _: StreamingResponse(stream(), media_type="text/event-stream")),
        Route("/api/reference/reset", reset, methods=["POST"]),
        Mount("/static", StaticFiles(directory=_STATIC)),
    ]
    return _guarded(Starlette(routes=routes), host_names)
