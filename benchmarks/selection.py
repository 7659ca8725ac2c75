"""Feature selection on scikit-learn's digits: 1,797 rows of 64 features."""

from functools import partial

import numpy as np
import river.feature_selection
import river.metrics
from sklearn.datasets import load_digits
from sklearn.feature_selection import mutual_info_classif
from sklearn.metrics import normalized_mutual_info_score

import incremental_info as ii
from benchmarks.harness import at_least, best_times, duration, row, table
from incremental_info import batch
from incremental_info.feature_selection import MutualInfoSelector
from incremental_info.sklearn import InformationSelector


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
    on_numbers()


def on_numbers():
    table("Numeric columns", "Work", "Ours", "Peer", "Times as fast")
    random = np.random.default_rng(0)
    for classes in (2, 10):
        y = random.integers(classes, size=10_000)
        X = random.normal(y[:, None] * random.random(100) / classes)
        ours, theirs = best_times(
            partial(InformationSelector(10).fit, X, y), partial(mutual_info_classif, X, y)
        )
        name, beside = f"JMI, 100 columns of 10,000 rows, {classes} classes", duration(theirs)
        row(name, duration(ours), f"mutual_info_classif {beside}", at_least(theirs / ours, 5))
    X = random.normal(size=(100_000, 50))
    binned = np.array([ii.Bins.from_quantiles(column, n_bins=10)(column) for column in X.T])
    # Timed on 49 of the 1,225 pairs, and given its bins for nothing.
    ours, theirs = best_times(
        partial(batch.pairwise, X),
        lambda: [normalized_mutual_info_score(binned[0], other) for other in binned[1:]],
    )
    name, beside = "pairwise, 50 columns of 100,000 rows", f"scikit-learn {duration(25 * theirs)}"
    row(name, duration(ours), beside, at_least(25 * theirs / ours, 50))
