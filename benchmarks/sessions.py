"""`drift` and `score --interval` on rows that come in runs of like ones."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import row, table
from incremental_info import batch
from tests.helpers.running import readings, write_csv
from tests.helpers.streams import agreeing

ROWS, TRIALS = 5000, 200
NMI = "--true", "y", "--pred", "c", "--measures", "nmi", "--interval"


def sessions(random, mean_length):
    """For each row, the number of its session."""
    return np.cumsum(random.random(ROWS) < 1 / mean_length)


def share_of_yes(folder, random, mean_length, tilt):
    paths, weights, found = (folder / "old.csv", folder / "new.csv"), np.ones((2, 8)), []
    weights[1, 0] += tilt
    for _ in range(TRIALS):
        for path, each in zip(paths, weights, strict=True):
            sites = random.choice(list("abcdefgh"), ROWS + 1, p=each / each.sum())
            write_csv(path, ["site"], sites[sessions(random, mean_length), None])
        found.append(readings("drift", paths[1], "--reference", paths[0])[0]["more_than_chance"])
    return f"{np.mean(found):.1%}"


def coverage(folder, random, mean_length, truth):
    found = []
    for seed in range(TRIALS):
        pairs = np.array(agreeing(ROWS + 1, 4, seed)).T[sessions(random, mean_length)]
        path = write_csv(folder / "log.csv", "yc", pairs.tolist())
        found.append(readings("score", path, *NMI)[0]["intervals"]["nmi"])
    holds = [each["low"] <= truth <= each["high"] for each in found if each["reliable"]]
    return f"{len(holds) / TRIALS:.0%}", f"{np.mean(holds):.1%}"


def run():
    columns = "Said to differ, unchanged", "One share up by 40%", "Reliable", "Of those, hold"
    table(f"{TRIALS} trials of {ROWS:,} rows", "Mean run", *columns)
    random, truth = np.random.default_rng(0), batch.scores(*agreeing(10**7, 4), ["nmi"])["nmi"]
    with tempfile.TemporaryDirectory() as name:
        for length in (1, 3, 10, 30):
            said = (share_of_yes(Path(name), random, length, tilt) for tilt in (0, 0.5))
            row(length, *said, *coverage(Path(name), random, length, truth))
