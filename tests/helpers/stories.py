"""Streams in which a clusterer of a labelled table stays well, or goes bad."""

from functools import cache
from typing import NamedTuple

import numpy as np
from river import datasets
from sklearn.cluster import KMeans
from sklearn.datasets import load_breast_cancer, load_digits, make_blobs
from sklearn.preprocessing import scale

WELL = "steady", "sessions", "day and night", "learning", "renumbered", "retrained"
# The row from which each gets worse, and its length.
WORSE = {
    "early break": (1030, 6000),
    "break": (20_030, 40_000),
    "slow decay": (5000, 55_000),
    "very slow decay": (5000, 205_000),
    "rows out of step": (20_030, 40_000),
    "wrong unit": (20_030, 40_000),
    "break among retrains": (20_030, 40_000),
    "second break": (20_030, 40_000),
}
RETRAINED_EVERY = 2137
SLICE_FAULTS = "class in a segment", "class in a segment, to one cluster", "segment", "class"
SEGMENT_SHARES = 0.35, 0.25, 0.15, 0.1, 0.1, 0.05


class Story(NamedTuple):
    features: np.ndarray
    true: np.ndarray
    pred: np.ndarray
    # None if it stays well.
    worse_from: int | None
    segments: np.ndarray
    # The segment and the class that fail. None stands for all of them.
    fault: tuple = (None, None)


@cache
def table(name):
    """Features, and classes from 0."""
    if name == "segments":
        rows, classes = zip(*datasets.ImageSegments(), strict=True)
        return np.array([[*row.values()] for row in rows]), np.unique(classes, return_inverse=True)[
            1
        ]
    if name.endswith(" blobs"):
        return make_blobs(12_000, 6, centers=int(name.split()[0]), cluster_std=1.2, random_state=0)
    return {"digits": load_digits, "tumours": load_breast_cancer}[name](return_X_y=True)


def spoilt(random, pred, share):
    """That share of the rows gets another row's prediction."""
    return np.where(random.random(len(pred)) < share, random.permutation(pred), pred)


def _picks(name, random, classes, rows):
    picks, numbers = random.integers(len(classes), size=rows), np.arange(rows)
    if name == "sessions":  # Runs of about five rows of a class.
        starts = np.maximum.accumulate(np.where(random.random(rows) < 0.2, numbers, 0))
        near = (picks[starts] + random.integers(-50, 50, rows)) % len(classes)
        return np.argsort(classes, kind="stable")[near]
    if name == "day and night":  # A third of the classes is up to twice as common, or half.
        is_busy = classes <= np.quantile(classes, 0.3)
        odds = is_busy.sum() / (~is_busy).sum() * 2 ** np.sin(2 * np.pi * numbers / 4000)
        busy, calm = (random.choice(np.flatnonzero(each), rows) for each in (is_busy, ~is_busy))
        return np.where(random.random(rows) < odds / (1 + odds), busy, calm)
    return picks


def story(name, features, classes, seed=0):
    random, (at, rows) = np.random.default_rng(seed), WORSE.get(name, (None, 40_000))
    numbers, k, scaled = np.arange(rows), classes.max() + 1, scale(features)
    picks = _picks(name, random, classes, rows)
    turns = np.split(picks, numbers[RETRAINED_EVERY::RETRAINED_EVERY])

    def fitted(data=scaled):
        model = KMeans(k, n_init=2 if k < 100 else 1, random_state=random.integers(1000))
        return model.fit(data[random.choice(len(data), max(2000, 5 * k))]).predict(data)

    clusters, seen = fitted(), features[picks]
    pred = clusters[picks]
    if name == "renumbered":
        pred = np.concatenate([random.permutation(k)[clusters[turn]] for turn in turns])
    elif name in ("retrained", "break among retrains"):
        pred = np.concatenate([fitted()[turn] for turn in turns])
    if name == "learning":
        pred = spoilt(random, pred, 0.7 * np.exp(-numbers / 4000))
    elif name == "second break":
        pred = spoilt(random, pred, 0.3 * (numbers >= at - 3000))
        pred = spoilt(random, pred, 0.4 * (numbers >= at))
    elif "break" in name:
        pred = spoilt(random, pred, 0.3 * (numbers >= at))
    elif "decay" in name:
        pred = spoilt(random, pred, 0.6 * ((numbers - at) / (rows - at)).clip(0))
    elif name == "rows out of step":
        pred[at:] = np.roll(pred[at:], 1)
    elif name == "wrong unit":  # One feature grows a hundredfold, and the model is fitted again.
        units = np.where(np.arange(features.shape[1]) == features.std(0).argmax(), 100, 1)
        seen[at:] *= units
        pred[at:] = fitted(scaled * units)[picks[at:]]
    segments = random.choice(len(SEGMENT_SHARES), rows, p=SEGMENT_SHARES)
    return Story(seen, classes[picks], pred, at, segments)


def slice_story(name, features, classes, seed=0):
    """A steady story in which one class, 40% of one segment, or a class in a segment fails."""
    steady, random = story("steady", features, classes, seed), np.random.default_rng([seed, 1])
    at, rows = WORSE["break"]
    segment = None if name == "class" else int(random.integers(len(SEGMENT_SHARES) - 1))
    label = None if name == "segment" else int(random.choice(steady.true))
    is_hit = np.arange(rows) >= at
    is_hit &= random.random(rows) < 0.4 if label is None else steady.true == label
    is_hit &= segment is None or steady.segments == segment
    wrong = random.permutation(steady.pred)
    if name.endswith("one cluster"):  # Of the large clusters, the one with least of the class.
        largest = np.argsort(-np.bincount(steady.pred))[:6]
        wrong = min(
            largest, key=lambda cluster: np.sum(steady.true[steady.pred == cluster] == label)
        )
    pred = np.where(is_hit, wrong, steady.pred)
    return steady._replace(pred=pred, worse_from=at, fault=(segment, label))


def drops_reported(monitor):
    """The rows of the events that report bad quality in the whole stream."""
    opened = (event for event in monitor.events() if event["kind"] == "opened")
    return [x["row"] for x in opened if x["concern"]["kind"] in ("chance", "quality_fell")]
