"""How often `estimate`'s intervals cover the truth, and how often `compare` is fooled."""

from itertools import product

import numpy as np

import incremental_info as ii
from benchmarks.harness import best_times, duration, row, table
from tests.helpers.interval_trials import RUNS, coverage, told_apart
from tests.helpers.streams import agreeing

CASES = list(product((2, 5, 10, 30), (100, 1000, 10_000), (0, 0.5, 0.9, 0.995), (False, True)))
# Many classes and few errors, so that most cells are never seen.
CASES += product((100,), (1000, 3000), (0.8, 0.95), (False, True))


def intervals(names=("nmi", "ami", "homogeneity", "variation_of_info", "ari", "purity")):
    columns = "Reliable", "Of those, covering (target 92%)", "Worst case", "Widest (target 1.3)"
    table(f"95% intervals in {len(CASES)} cases of {RUNS} samples", "Measure", *columns)
    for name in names:
        results = {case: coverage(name, *case) for case in CASES}
        covered = np.concatenate([each for each, _ in results.values()])
        worst = min(np.mean(each) for each, _ in results.values() if len(each) >= RUNS / 2)
        widths = [
            width
            for (k, rows, agreement, _), (each, width) in results.items()
            if rows * (1 - agreement) >= 10 * k * k and agreement and len(each) >= RUNS / 2
        ]
        shares = len(covered) / RUNS / len(CASES), covered.mean(), worst
        row(name, *(f"{share:.0%}" for share in shares), f"{max(widths):.2f}")


def comparisons():
    columns = (
        "Equal (target 10%)",
        "Equal, each row eight times (target 10%)",
        "70% against 75% clean",
    )
    table("Models told apart at the 5% level, of 400 pairs on 4,000 rows", "Measure", *columns)
    for measure in ("ami", "nmi", "ari", "matched_accuracy", "reduced_nmi"):
        cases = (1, 0), (8, 0), (1, 0.05)
        row(measure, *(f"{told_apart(measure, 4000, *case, 400):.1%}" for case in cases))


def run():
    intervals()
    comparisons()


def targets():
    table("Intervals and blame", "Work", "Time")
    dense, sparse = ii.Contingency(), ii.Contingency()
    dense.update_many(*agreeing(10**6, 100))
    sparse.update_many(*agreeing(10**6, 10_000))
    for name, work in {
        "estimate of NMI, k = 100 (target 30 ms)": lambda: dense.estimate("nmi"),
        "estimate of AMI, k = 100": lambda: dense.estimate("ami"),
        "breakdown, k = 10,000": sparse.breakdown,
        "matching, k = 10,000": sparse.matching,
    }.items():
        row(name, duration(best_times(work)[0]))
