"""The routes of several streams: the overview, and each stream's own under its name."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from incremental_info._reports.strict_json import strict_json
from incremental_info._serving.app import json_response, make_app, static_files
from incremental_info._serving.cache import Cache, shortened
from incremental_info._serving.page import overview
from incremental_info._serving.prometheus import exposition
from incremental_info._serving.report import STATIC
from incremental_info._stream.findings import CONCERNS
from incremental_info._stream.record.verdict import STATES
from incremental_info._stream.stream import Stream


class ReplaceableApp:
    """Passes each request to the application that is current."""

    def __init__(self, current: ASGIApp) -> None:
        self.current = current

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.current(scope, receive, send)


def _gravity(entry: dict[str, Any]) -> tuple[int, int, str]:
    verdict = entry["verdict"]
    kinds = [CONCERNS.index(each["kind"]) for each in verdict["concerns"]]
    return STATES.index(verdict["state"]), min(kinds, default=0), entry["name"]


def _verdict(stream: Stream) -> dict[str, Any]:
    with stream.reading():
        return {"verdict": stream.status()["verdict"]}


def app_of_several(
    streams: Mapping[str, Stream], more: Mapping[str, Sequence[BaseRoute]]
) -> Starlette:
    """`more` has the further routes of some of them."""
    cache = Cache()

    def listed(describe: Callable[[Stream], dict[str, Any]]) -> list[dict[str, Any]]:
        return sorted(
            ({"name": name, **describe(each)} for name, each in streams.items()), key=_gravity
        )

    def readiness(_: Request) -> Response:
        """One stream that is down must not take the others out of service."""
        is_ready = not all(each.obstacles() for each in streams.values())
        return PlainTextResponse(
            "ok\n" if is_ready else "every stream is down\n", 200 if is_ready else 503
        )

    def page_data(_: Request) -> Response:
        return json_response(cache.latest("overview", lambda: shortened(listed(overview))).json)

    routes = [
        Route("/", lambda _: FileResponse(STATIC / "overview.html", media_type="text/html")),
        Route("/healthz", lambda _: PlainTextResponse("ok\n")),
        Route("/readyz", readiness),
        Route(
            "/metrics",
            lambda _: Response(exposition(streams.values()), media_type=CONTENT_TYPE_PLAIN_0_0_4),
        ),
        Route("/api/streams", lambda _: json_response(strict_json(listed(_verdict)))),
        Route("/api/overview", page_data),
        static_files(),
        # It is relative, so that the prefix of a proxy stays in the address.
        *(Route(f"/streams/{x}", RedirectResponse(f"{x}/")) for x in streams),
        *(
            Mount(f"/streams/{x}", make_app(each, more.get(x, ()), has_overview=True))
            for x, each in streams.items()
        ),
    ]
    return Starlette(routes=routes)
