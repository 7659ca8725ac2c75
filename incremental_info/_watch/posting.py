"""The route by which rows are posted."""

from anyio import CapacityLimiter, to_thread
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from incremental_info._reading.blocks import InputError
from incremental_info._sources.http import PostedRows, TemporarilyUnavailable

_LARGEST_BODY, _MOST_AT_ONCE = 10 << 20, 64
# A page of another site cannot send these without leave.
_CONTENT_TYPES = ("application/json", "application/x-ndjson")


def _refusal(status: int, text: str) -> Response:
    return JSONResponse({"error": text}, status, {"Retry-After": "1"} if status == 503 else None)


async def _body_of(request: Request) -> bytes | None:
    """None if it is too large."""
    if int(request.headers.get("content-length", 0)) > _LARGEST_BODY:
        return None
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > _LARGEST_BODY:
            return None
    return bytes(body)


def route_for(source: PostedRows) -> Route:
    # With a thread of its own, a stream that is flooded holds up no other.
    turn, in_progress = CapacityLimiter(1), set[Request]()

    async def answer(request: Request) -> Response:
        if (body := await _body_of(request)) is None:
            return _refusal(413, "a batch may take 10 MB: send it in parts")
        key = request.headers.get("idempotency-key")
        text = await to_thread.run_sync(source.take, body, key, limiter=turn)
        return Response(text, media_type="application/json")

    async def post(request: Request) -> Response:
        content_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if content_type not in _CONTENT_TYPES:
            return _refusal(415, f"send the rows as {' or '.join(_CONTENT_TYPES)}")
        if len(in_progress) >= _MOST_AT_ONCE:
            return _refusal(503, "the stream is behind")
        in_progress.add(request)
        try:
            return await answer(request)
        except TemporarilyUnavailable as error:
            return _refusal(503, str(error))
        except (InputError, ClientDisconnect) as error:
            return _refusal(400, str(error))
        finally:
            in_progress.discard(request)

    return Route("/api/rows", post, methods=["POST"])
