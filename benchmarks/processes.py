"""Whole processes, start-up included."""

import compileall
import os
import subprocess
import sys
import tempfile

import numpy as np
import polars as pl

import incremental_info
from benchmarks.harness import at_most, best_times, duration, row, table
from tests.helpers.streams import agreeing

COMMAND = [sys.executable, "-m", "incremental_info"]
# A child's own peak: the figure that `wait` gives starts from its parent's size.
_MEASURED = """
import atexit, runpy, sys
def report():
    print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0], file=sys.stderr)
atexit.register(report)
runpy.run_module("incremental_info", run_name="__main__")
"""


def running(*command):
    return lambda: subprocess.run(command, check=True, capture_output=True)


def peak_megabytes(*arguments, exit_code=0):
    result = subprocess.run([sys.executable, "-c", _MEASURED, *arguments], capture_output=True)
    if result.returncode != exit_code:
        raise RuntimeError(result.stderr.decode())
    return int(result.stderr.split()[-1]) / 1024


def wide_drift(folder):
    random, paths = np.random.default_rng(0), [f"{folder}/{name}.csv" for name in ("now", "before")]
    for path in paths:
        pl.DataFrame(random.normal(size=(10_000, 1000)).round(6)).write_csv(path)
    peer = f"import polars; [polars.read_csv(path) for path in {paths!r}]"
    command = running(*COMMAND, "drift", paths[0], "--reference", paths[1])
    ours, theirs = best_times(command, running(sys.executable, "-c", peer))
    name = "drift, 1,000 columns of 10,000 rows"
    row(
        name, duration(ours), f"Polars reading both {duration(theirs)}", at_most(ours / theirs, 2.5)
    )


def targets():
    table("Whole processes", "Work", "Ours", "Beside", "Ratio")
    # Installing gives the peers their bytecode, which a checkout may lack.
    compileall.compile_dir(incremental_info.__path__[0], quiet=1)
    imports = (running(sys.executable, "-c", f"import {n}") for n in ("incremental_info", "numpy"))
    ours, floor = best_times(*imports, seconds=3)
    row("import", duration(ours), f"import numpy {duration(floor)}", at_most(ours / floor, 1.5))
    with tempfile.TemporaryDirectory() as folder:
        wide_drift(folder)
        path = f"{folder}/rows.csv"
        frame = pl.DataFrame(dict(zip("yc", agreeing(5_000_000, 100), strict=True)))
        frame.write_csv(path)
        score = "score", path, "--true", "y", "--pred", "c"
        peer = f"import polars; polars.read_csv({path!r}).group_by('y', 'c').len()"
        times = best_times(
            running(*COMMAND, *score), running(sys.executable, "-c", peer), seconds=6
        )
        ours, theirs = map(duration, times)
        row(
            "score, CSV of 5 million rows",
            ours,
            f"Polars {theirs}",
            at_most(times[0] / times[1], 1.5),
        )
        if os.path.exists("/proc/self/status"):
            short = peak_megabytes(*score)
            pl.concat([frame] * 10).write_csv(path)
            long = peak_megabytes(*score)
            row(
                "its peak memory at 50 million",
                f"{long:.0f} MB",
                f"{short:.0f} MB at 5 million",
                at_most(long / short),
            )
