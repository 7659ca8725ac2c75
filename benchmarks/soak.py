"""10^8 slides of a window whose cluster ids keep changing."""

import sys

import numpy as np

import incremental_info as ii
from benchmarks.harness import resident_megabytes, row, table
from tests.helpers.streams import agreeing

EXACT = ["nmi", "v_measure", "mutual_info", "variation_of_info", "ari", "q0", "purity"]
STEP = 10**6


def run():
    table("A sliding window, worn", "Slides", "Memory", "Equals a fresh table to the bit")
    worn = ii.Contingency(ii.Sliding(1000))
    for step in range(1, 101):
        true, pred = agreeing(STEP, 10, seed=step)
        pred = pred + (step * STEP + np.arange(STEP)) // 200
        worn.trace(true, pred, EXACT, every=STEP)
        if step in (1, 10, 50, 100):
            fresh = ii.Contingency()
            fresh.update_many(true[-1000:], pred[-1000:])
            same = worn.scores(EXACT) == fresh.scores(EXACT)
            row(f"{step * STEP:,}", f"{resident_megabytes():.0f} MB", "yes" if same else "NO")
            if not same:
                sys.exit("the window has drifted")
