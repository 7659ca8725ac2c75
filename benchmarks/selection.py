"""Feature selection on scikit-learn's digits: 1,797 rows of 64 features."""

import river.feature_selection
import river.metrics
from sklearn.datasets import load_digits
from sklearn.feature_selection import mutual_info_classif

from benchmarks.harness import at_least, best_times, duration, row, table
from incremental_info.feature_selection import MutualInfoSelector


def streamed(selector, rows):
    for x, y in rows:
        selector.transform_one(x)
        selector.learn_one(x, y)


def targets():
    table("Feature selection on digits", "Work", "Ours", "Peer", "Times as fast")
    pixels, digits = load_digits(return_X_y=True)
    pixels = pixels.astype(int)
    rows = [(dict(enumerate(x)), y) for x, y in zip(pixels.tolist(), digits.tolist(), strict=True)]
    peer = river.feature_selection.SelectKBest(river.metrics.MutualInfo(), 8)
    streamed(peer, rows[:300])
    for method, target in (("top", 500), ("jmi", 50), ("mrmr", None)):
        ours, theirs = best_times(
            lambda method=method: streamed(MutualInfoSelector(8, method=method), rows),
            lambda: streamed(peer, rows[300:310]),
        )
        ours, theirs = ours / len(rows), theirs / 10
        beside = f"SelectKBest {duration(theirs)}"
        row(
            f"{method}, transform and learn a row",
            duration(ours),
            beside,
            at_least(theirs / ours, target),
        )

    def at_once():
        selector = MutualInfoSelector(8, method="top")
        selector.learn_many(pixels, digits)
        return selector.selected

    ours, theirs = best_times(
        at_once, lambda: mutual_info_classif(pixels, digits, discrete_features=True)
    )
    beside = f"mutual_info_classif {duration(theirs)}"
    row("top, learn_many", duration(ours), beside, at_least(theirs / ours, 20))
