"""`watch` on a JSON Lines file of 10^7 rows, with its page open in Chromium."""

import json
import re
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import polars as pl
from playwright.sync_api import sync_playwright

from benchmarks.harness import duration, resident_megabytes, row, table
from benchmarks.processes import COMMAND, running
from incremental_info._state.saving import pack
from tests.helpers.busy_stream import HOUR, MIDNIGHT, busy_monitor, busy_rows
from tests.helpers.streams import agreeing

ROWS = 10**7
OPTIONS = "--true", "y", "--pred", "c", "--window", "10000"
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextmanager
def watching(path):
    command = [*COMMAND, "watch", path, *OPTIONS, "--follow", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process.pid, re.search(r"http://\S+", process.stderr.readline())[0]
        finally:
            process.kill()


def intake(pid, url, rows_file, path):
    """Rows a second once the file appears, and the memory at each fifth of the way."""
    shutil.copy(rows_file, draft := path.with_suffix(".draft"))
    draft.replace(path)
    start, rows, memory = time.perf_counter(), 0, {}
    while rows < ROWS:
        time.sleep(0.25)
        with _DIRECT.open(url + "api/snapshot") as response:
            rows = json.load(response)["rows"]
        memory[5 * rows // ROWS] = resident_megabytes(pid)
    return ROWS / (time.perf_counter() - start), memory


def latency(page, path):
    times = []
    for rows in range(ROWS + 1, ROWS + 21):
        start = time.perf_counter()
        with path.open("a") as file:
            file.write('{"y": 1, "c": 1}\n')
        page.wait_for_function(f"() => document.body.innerText.includes('{rows:,}')")
        times.append(time.perf_counter() - start)
        time.sleep(0.013 * (rows % 20))
    return max(times)


def page_costs(page):
    """With everything open and in view, while rows keep coming."""
    monitor, costs, sizes = busy_monitor(columns=100), [], []
    page.set_viewport_size({"width": 1360, "height": 3000})
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable")

    def seconds_busy():
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(each["value"] for each in metrics if each["name"] == "TaskDuration")

    with monitor.serve(port=0) as server:
        page.goto(server.url)
        for card in ("#map-card", "#measures-card"):
            page.click(f"{card} summary")
        page.wait_for_timeout(3000)
        for step in range(30):
            times = MIDNIGHT + 18 * HOUR + 10 * step + np.arange(10)
            monitor.update_many(**busy_rows(times, 100, seed=step + 1))
            before = seconds_busy()
            with page.expect_response("**/api/view?*") as answer:
                pass
            page.wait_for_timeout(150)
            costs.append(seconds_busy() - before)
            sizes.append(len(answer.value.body()))
    name = "An update of the page with 100 columns: median, worst (target 50 ms)"
    row(name, f"{duration(np.median(costs))}, {duration(max(costs))}")
    row("Its size: median, largest", f"{np.median(sizes) / 1e3:.0f} KB, {max(sizes) / 1e3:.0f} KB")
    history = len(pack("", monitor._stream.to_state()["pipeline"]["recorder"]))
    row(
        "That monitor's state, and the history in it",
        f"{len(monitor.to_bytes()) / 1e6:.1f} MB, {history / 1e6:.1f} MB",
    )


def run():
    table("The monitor, on 10^7 rows of JSON Lines", "What", "Measured")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        rows_file, path = Path(folder, "rows.jsonl"), Path(folder, "log.jsonl")
        pl.DataFrame(dict(zip("yc", agreeing(ROWS, 10), strict=True))).write_ndjson(rows_file)
        start = time.perf_counter()
        running(*COMMAND, "score", rows_file, *OPTIONS)()
        row("score, rows a second", f"{ROWS / (time.perf_counter() - start):,.0f}")
        quiet = ["--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=quiet
        ).new_page()
        path.write_text("")
        with watching(path) as (pid, url):
            page.goto(url)
            rate, memory = intake(pid, url, rows_file, path)
            row("watch with the page open, rows a second (target 200,000)", f"{rate:,.0f}")
            row(
                "Its memory at each fifth of the rows, MB",
                ", ".join(f"{m:.0f}" for m in memory.values()),
            )
            row(
                "From a new row to the page, worst of 20 (target 1 s)",
                duration(latency(page, path)),
            )
        page_costs(page)
        page.close()
        path.write_text("")
        with watching(path) as (pid, url), socket.socket() as stalled:
            stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            stalled.connect((urlsplit(url).hostname, urlsplit(url).port))
            stalled.sendall(b"GET /api/history HTTP/1.1\r\nHost: localhost\r\n\r\n" * 100)
            rate, _ = intake(pid, url, rows_file, path)
            row("watch with a client that has stopped reading, rows a second", f"{rate:,.0f}")
