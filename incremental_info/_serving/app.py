"""The routes of one stream."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from incremental_info._core.base.arguments import microseconds
from incremental_info._reports.strict_json import strict_json
from incremental_info._serving.cache import Cache, Text, shortened
from incremental_info._serving.page import OF_A_RANGE, VIEWS, view
from incremental_info._serving.prometheus import exposition
from incremental_info._serving.report import MEDIA_TYPES, STATIC
from incremental_info._stream.stream import Stream


def _moment(request: Request, name: str) -> int | None:
    if not (text := request.query_params.get(name)):
        return None
    try:
        return microseconds(float(text))
    except ValueError:
        try:
            return microseconds(datetime.fromisoformat(text))
        except ValueError:
            raise HTTPException(400, f"{name} must be epoch seconds or an ISO 8601 time.") from None


def _whole(request: Request, name: str, default: int, least: int) -> int:
    text = request.query_params.get(name, str(default))
    if not (text.isdecimal() and len(text) < 19 and int(text) >= least):
        raise HTTPException(400, f"{name} must be a whole number, {least} or more.")
    return int(text)


def _range(request: Request) -> tuple[int | None, int | None, int]:
    return _moment(request, "start"), _moment(request, "end"), _whole(request, "points", 600, 1)


def json_response(text: str) -> Response:
    return Response(text, media_type="application/json")


class _StaticFiles(StaticFiles):
    def file_response(self, full_path: Any, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(full_path, *arguments, **options)
        response.headers["Content-Type"] = MEDIA_TYPES.get(Path(full_path).suffix, "text/plain")
        return response


def static_files() -> Mount:
    return Mount("/static", _StaticFiles(directory=STATIC))


def make_app(
    stream: Stream,
    more: Sequence[BaseRoute] = (),
    *,
    notice: str | None = None,
    has_overview: bool = False,
) -> Starlette:
    """The page shows the `notice` above all else."""
    cache = Cache()

    def part(request: Request, name: str) -> Text:
        if name == "server":
            return cache.latest(name, lambda: {"notice": notice, "has_overview": has_overview})
        if name in VIEWS:
            ends = _range(request)[:2] if name in OF_A_RANGE else (None, None)
            return cache.latest((name, ends), lambda: shortened(view(stream, name, *ends)))
        arguments = *_range(request), tuple(request.query_params.getlist("curve"))
        return cache.latest(arguments, lambda: shortened(stream.history(*arguments)))

    def views(request: Request) -> Response:
        """The page asks again and again, so that it holds no connection for another tab to lack."""
        wanted, known = (request.query_params.get(x, "").split(",") for x in ("parts", "known"))
        texts = {
            name: part(request, name) for name in (*VIEWS, "curves", "server") if name in wanted
        }
        changed = (
            f'"{name}": {{"tag": "{text.tag}", "data": {text.json}}}'
            for name, text in texts.items()
            if text.tag not in known
        )
        return json_response(f"{{{', '.join(changed)}}}")

    def event_log(request: Request) -> Response:
        return json_response(strict_json(stream.events(_whole(request, "after", 0, 0))))

    def history(request: Request) -> Response:
        names = request.query_params.getlist("curve") or None
        return json_response(strict_json(stream.history(*_range(request), names)))

    def reset(request: Request) -> Response:
        # Another site can send this header only with our leave, which is never given.
        headers = request.headers
        foreign = headers.get("sec-fetch-site", "same-origin") != "same-origin"
        if foreign or headers.get("x-requested-with") != "incremental-info":
            return PlainTextResponse("Send the header X-Requested-With: incremental-info.\n", 403)
        try:
            stream.reset_reference()
        except ValueError as error:
            return PlainTextResponse(f"Nothing was reset: {error}.\n", 409)
        cache.forget()
        return Response(status_code=204)

    def readiness(request: Request) -> Response:
        reasons = stream.obstacles()
        if not request.scope.get("may_know", True):  # They may name files and brokers.
            reasons = [reason.partition(":")[0] for reason in reasons]
        return PlainTextResponse("\n".join([*(reasons or ["ok"]), ""]), 503 if reasons else 200)

    def metrics(_: Request) -> Response:
        return Response(exposition([stream]), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    routes = [
        Route("/", lambda _: FileResponse(STATIC / "index.html", media_type="text/html")),
        Route("/healthz", lambda _: PlainTextResponse("ok\n")),
        Route("/readyz", readiness),
        Route("/metrics", metrics),
        Route("/api/snapshot", lambda _: json_response(strict_json(stream.snapshot()))),
        Route("/api/event-log", event_log),
        Route("/api/history", history),
        Route("/api/view", views),
        Route("/api/reference/reset", reset, methods=["POST"]),
        Route("/api/explain", lambda x: json_response(strict_json(stream.explain(*_range(x)[:2])))),
        static_files(),
        *more,
    ]
    return Starlette(routes=routes)
