"""`serve`: the rate of rows over HTTP, and the cost of many streams."""

import http.client
import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import polars as pl

from benchmarks.harness import at_most, best_times, duration, resident_megabytes, row, table
from tests.helpers.streams import agreeing
from tests.helpers.watching import COLUMNS, eventually, fetch, watching

BATCH, SENDERS = 1000, (1, 4)
STREAM = '[streams.{0}]\nsource = "http"\ntrue = "y"\npred = "c"\nstate = "{0}.state"\n'


def batches(count, size=BATCH):
    frame = pl.DataFrame(dict(zip("yc", agreeing(count * size, 10), strict=True)))
    return [each.write_ndjson().encode() for each in frame.iter_slices(size)]


def serving(folder, streams):
    path = Path(tempfile.mkdtemp(dir=folder), "monitors.toml")
    path.write_text("".join(STREAM.format(f"s{number}") for number in range(streams)))
    return watching(path, command="serve")


def rows_of(url):
    return json.loads(fetch(url + "api/snapshot")[1])["rows"]


def until_counted(url, deliver, bodies):
    wanted = rows_of(url) + sum(body.count(b"\n") for body in bodies)
    deliver(bodies)
    eventually(partial(rows_of, url), wanted.__eq__)


def post(url, bodies):
    """From one sender, which waits for each answer."""
    address = urlsplit(url)
    connection = http.client.HTTPConnection(address.netloc)
    for body in bodies:
        headers = {"Content-Type": "application/x-ndjson", "Idempotency-Key": str(time.time_ns())}
        connection.request("POST", address.path + "api/rows", body, headers)
        if (answer := json.load(connection.getresponse())).get("accepted") != body.count(b"\n"):
            raise RuntimeError(answer)


def post_side_by_side(senders, url, bodies):
    with ThreadPoolExecutor(senders) as pool:
        list(pool.map(partial(post, url), (bodies[first::senders] for first in range(senders))))


def append(path, bodies):
    with path.open("ab") as file:
        file.write(b"".join(bodies))


def targets():
    table(
        "serve, batches of 1,000 rows",
        "Senders",
        "Rows a second",
        "watch on a file",
        "Our time over its",
    )
    bodies = batches(2000)
    with tempfile.TemporaryDirectory() as folder:
        (log := Path(folder, "log.jsonl")).touch()
        options = *COLUMNS, "--follow", "--state", Path(folder, "state")
        with serving(folder, 1) as server, watching(log, *options) as watch:
            url = server.url + "streams/s0/"
            *ours, theirs = best_times(
                *(
                    partial(until_counted, url, partial(post_side_by_side, n, url), bodies)
                    for n in SENDERS
                ),
                partial(until_counted, watch.url, partial(append, log), bodies),
            )
    for senders, seconds in zip(SENDERS, ours, strict=True):
        rates = (f"{BATCH * len(bodies) / each:,.0f}" for each in (seconds, theirs))
        row(senders, *rates, at_most(seconds / theirs, 5))


def short_batches():
    table("serve, short batches", "Rows in a batch", "Senders", "Batches a second", "Rows a second")
    with tempfile.TemporaryDirectory() as folder, serving(folder, 1) as server:
        url = server.url + "streams/s0/"
        for size in (10, 100):
            bodies = batches(1000, size)
            for senders in SENDERS:
                deliver = partial(post_side_by_side, senders, url)
                rate = len(bodies) / best_times(partial(until_counted, url, deliver, bodies))[0]
                row(size, senders, f"{rate:,.0f}", f"{rate * size:,.0f}")


def growth():
    columns = "Start", "Memory", "A row", "/api/streams", "/metrics"
    table("serve, with 50,000 rows in each stream", "Streams", *columns)
    bodies = batches(50)
    for streams in (1, 5, 50):
        start = time.perf_counter()
        with tempfile.TemporaryDirectory() as folder, serving(folder, streams) as server:
            ready = time.perf_counter()
            for url in (f"{server.url}streams/s{number}/" for number in range(streams)):
                until_counted(url, partial(post, url), bodies)
            each = (time.perf_counter() - ready) / (streams * BATCH * len(bodies))
            reads = best_times(
                *(partial(fetch, server.url + x) for x in ("api/streams", "metrics"))
            )
            memory = f"{resident_megabytes(server.process.pid):.0f} MB"
            row(streams, duration(ready - start), memory, *map(duration, (each, *reads)))
