"""Files that tempt a reader into quadratic work, at one and at ten times their size."""

import gzip
import tempfile
import time
from pathlib import Path

from benchmarks.harness import duration, row, table
from benchmarks.processes import peak_megabytes


def long_texts(scale):
    return b"y,p,note\n" + (b"a,1," + b"x" * 50_000 + b"\n") * 60 * scale


def long_third_line(scale):
    return b"y,p\na,1\n" + b"x" * 10**7 * scale + b"\n"


def endless_line(scale):
    return gzip.compress(b"y,p\na,1\n") + gzip.compress(b"x" * 10**8) * scale


def new_keys(scale):
    return b"".join(b'{"y":"a","p":"b","bag":{"w%d":1}}\n' % n for n in range(10_000 * scale))


FILES = {
    "CSV of 60 rows with 50 KB of text each": long_texts,
    "CSV whose third line has 10 MB (refused)": long_third_line,
    "Gzip of one line of 100 MB (refused)": endless_line,
    "JSON Lines, 10,000 rows with a new key each": new_keys,
}


def run():
    table(
        "Awkward files through score, whole process",
        "File",
        "Time",
        "at ten times",
        "Peak MB",
        "at ten times",
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows")
        for name, make in FILES.items():
            times, peaks = [], []
            for scale in (1, 10):
                path.write_bytes(make(scale))
                start = time.perf_counter()
                arguments = "score", path, "--true", "y", "--pred", "p"
                peaks.append(peak_megabytes(*arguments, exit_code=int("refused" in name)))
                times.append(time.perf_counter() - start)
            row(name, *map(duration, times), *(f"{peak:.0f}" for peak in peaks))
