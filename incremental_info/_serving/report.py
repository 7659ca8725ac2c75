"""The dashboard as one file: its own page, styles and scripts, with the data inside."""

import base64
import json
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from incremental_info._reports.strict_json import strict_json
from incremental_info._serving.cache import shortened
from incremental_info._serving.page import OF_A_RANGE, VIEWS, view
from incremental_info._state.atomic_write import write_atomically
from incremental_info._state.lock import refuse_replacing
from incremental_info._stream.stream import Stream

STATIC = Path(__file__).parent / "static"
# The system's own table may say otherwise, and a browser then refuses the scripts.
MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_PARTS_OF_THE_STREAM, _BYTES_FOR_RANGES = (1, 4, 12, 36), 1_500_000
_POLICY = "default-src 'none'; script-src data: 'unsafe-inline'; style-src data:; img-src data:"


def _inlined(path: Path) -> str:
    # A module at a data: address has no folder, so it finds the others by name.
    text = path.read_bytes().replace(b' from "./', b' from "')
    return f"data:{MEDIA_TYPES[path.suffix]};charset=utf-8;base64,{base64.b64encode(text).decode()}"


def _ranges(stream: Stream, data: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The views of each incident and of ever smaller parts of the stream, while there is room."""
    if not (places := data["curves"]["time" if (by_time := data["top"]["by_time"]) else "row"]):
        return
    first, last = (places[0], data["top"]["event_time"] + 1) if by_time else (1, places[-1])
    began, ended = ("began_time", "ended_time") if by_time else ("began", "ended")
    spans = [(x[began] or first, x[ended] or last) for x in data["incidents"] if x["is_of_model"]]
    for parts in _PARTS_OF_THE_STREAM:
        spans += pairwise(first + (last - first) * at / parts for at in range(parts + 1))
    room, known = _BYTES_FOR_RANGES, set()
    for start, end in ((round(1e6 * x), round(1e6 * y)) for x, y in spans):
        if room <= 0:
            return
        period = view(stream, "period", start, end)
        if period["start"] is not None and (period["start"], period["end"]) not in known:
            known.add((period["start"], period["end"]))
            yield (views := {name: view(stream, name, start, end) for name in OF_A_RANGE})
            room -= len(strict_json(views))


def write_report(stream: Stream, path: Path) -> None:
    refuse_replacing(path)
    data = {name: view(stream, name) for name in VIEWS}
    names = [*data["top"]["curves"], *data["top"]["challenger_curves"]]
    names += [column["curve"] for column in data["drift"]["rows"]]
    data["curves"] = stream.history(None, None, 600, names)
    data["ranges"] = list(_ranges(stream, data))
    # Without a "<", no label can end the element that holds it.
    text = strict_json(shortened(data)).replace("<", "\\u003c")
    modules = {"imports": {each.name: _inlined(each) for each in sorted(STATIC.glob("*.js"))}}
    head = (
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f'<script type="importmap">{json.dumps(modules)}</script>'
        f'<script type="application/json" id="report">{text}</script>'
    )
    page = (STATIC / "index.html").read_text("utf-8")
    page = re.sub(r'"static/([^"]+)"', lambda found: f'"{_inlined(STATIC / found[1])}"', page)
    write_atomically(path, page.replace("<title>", f"{head}<title>", 1).encode())
