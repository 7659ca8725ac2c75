"""The route by which rows are posted."""

import asyncio
from collections.abc import Callable

import anyio
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from incremental_info._reading.blocks import InputError
from incremental_info._sources.bodies import CODECS, LARGEST_BODY, TooLarge, decoded
from incremental_info._sources.http import KeyReused, NoReadableRow, TemporarilyUnavailable

_MOST_AT_ONCE = 64
# An upload may pause for the first number of seconds, and take the second in all.
_LONGEST_PAUSE, _LONGEST_UPLOAD = 10, 120
# A page of another site cannot send these without permission.
_CONTENT_TYPES = ("application/json", "application/x-ndjson")
_REFUSALS: dict[type[Exception], tuple[int, str]] = {
    TimeoutError: (408, "the upload has stalled"),
    TooLarge: (413, "a batch may take 10 MB once it is decoded: send it in parts"),
    KeyReused: (422, "an earlier batch had this Idempotency-Key and another body: use a new key"),
}

# Takes a body, its key, and a check of whether the sender has hung up. Gives the answer.
Take = Callable[[bytes, str | None, Callable[[], bool]], str]


def _refusal(status: int, text: str) -> Response:
    headers = {503: {"Retry-After": "1"}, 408: {"Connection": "close"}}.get(status)
    return JSONResponse({"error": text}, status, headers)


async def _body_of(request: Request) -> bytes:
    if int(request.headers.get("content-length", 0)) > LARGEST_BODY:
        raise TooLarge
    body = bytearray()
    with anyio.fail_after(_LONGEST_UPLOAD), anyio.fail_after(_LONGEST_PAUSE) as pause:
        async for part in request.stream():
            body += part
            pause.deadline = anyio.current_time() + _LONGEST_PAUSE
            if len(body) > LARGEST_BODY:
                raise TooLarge
    return bytes(body)


def route_for(take: Take) -> Route:
    # With a thread of its own, a stream that is flooded holds up no other.
    turn, in_progress = anyio.CapacityLimiter(1), set[Request]()

    async def answer(request: Request, encoding: str) -> Response:
        body, key = await _body_of(request), request.headers.get("idempotency-key")
        # After the body, the only message that can come says that the sender has gone.
        hang_up = asyncio.ensure_future(request.receive())
        try:
            text = await anyio.to_thread.run_sync(
                lambda: take(decoded(body, encoding), key, hang_up.done), limiter=turn
            )
        finally:
            hang_up.cancel()
        return Response(text, media_type="application/json")

    async def post(request: Request) -> Response:
        content_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        encoding = request.headers.get("content-encoding", "").strip().lower() or "identity"
        if content_type not in _CONTENT_TYPES:
            return _refusal(415, f"send the rows as {' or '.join(_CONTENT_TYPES)}")
        if encoding not in CODECS:
            return _refusal(415, "send the body as it is, or encoded with gzip, deflate or zstd")
        if len(in_progress) >= _MOST_AT_ONCE:
            return _refusal(503, "the stream is behind")
        in_progress.add(request)
        try:
            return await answer(request, encoding)
        except (TimeoutError, TooLarge, KeyReused) as error:
            return _refusal(*_REFUSALS[type(error)])
        except TemporarilyUnavailable as error:
            return _refusal(503, str(error))
        except NoReadableRow as error:
            return JSONResponse(error.args[0], 400)
        except (InputError, ClientDisconnect) as error:
            return _refusal(400, str(error))
        finally:
            in_progress.discard(request)

    return Route("/api/rows", post, methods=["POST"])
