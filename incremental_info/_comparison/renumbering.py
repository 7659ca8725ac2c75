"""Whether a model scores far better in short stretches than on its rows pooled."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from incremental_info._data.columns import Column, chained, encoded, part_of
from incremental_info._data.samples import Samples
from incremental_info._data.types import Floats
from incremental_info._keyed.table import KeyedTable
from incremental_info._measures.error_bars import estimate_by_blocks, jackknife_of_mean
from incremental_info._measures.registry import SCORES
from incremental_info._tables import Contingency

# A model may renumber at any rate, so stretches of each of these lengths are scored.
_LENGTHS = (32, 256, 2048)
_FEWEST_STRETCHES, _RANDOM_STRETCHES = 5, 100
# Stretches are far above the pooled rows at the first gap in AMI, as a model that merely learns can
# reach about half of it. The second is enough if they also reverse a ranking.
_LARGE_GAP, _SMALL_GAP = 0.1, 0.02


# Turns samples whose classes stand for rows of features into counts of those features' values.
FeatureCounter = Callable[[Samples], Samples]


class Pooling(NamedTuple):
    """A model's mean AMI in stretches, and that of the same rows pooled."""

    apart: float
    pooled: float
    # The part of the difference that is beyond chance.
    gap: float

    def misleads(self, other: "Pooling") -> bool:
        """Whether the pooled rows cannot rank it against another model."""
        if self.apart + _LARGE_GAP < other.pooled:
            return False  # It loses either way.
        is_reversed = other.pooled > self.pooled and other.apart < self.apart
        return self.gap > (_SMALL_GAP if is_reversed else _LARGE_GAP)


class Stretch:
    """The first rows of a block."""

    def __init__(self) -> None:
        self._room = _LENGTHS[-1]
        # The true labels, and then each model's.
        self.columns: list[Column] = []

    def add(self, samples: Samples) -> None:
        """Only the first of a run of one class counts, as similar rows would flatter a stretch."""
        if self._room and samples.length:
            codes = encoded(samples.sources[0]).codes
            kept = np.flatnonzero(np.append(True, codes[1:] != codes[:-1]))[: self._room]
            new = [encoded(part_of(source, kept)) for source in samples.sources]
            self.columns = [*map(chained, zip(self.columns, new, strict=False))] or new
            self._room -= len(kept)


def feature_ami_of(table: Contingency) -> float:
    return KeyedTable(table, has_versions=False).cube().feature_ami() or 0


def _score_and_weight(
    true: Column, pred: Column, features: FeatureCounter | None
) -> tuple[float, float]:
    """The weight is the room that AMI has above chance, which is none if no label repeats."""
    samples = Samples([true, pred])
    (table := Contingency())._add_samples(features(samples) if features else samples)
    if features:
        return feature_ami_of(table), table.total * table.score("entropy_pred")
    entropy = (table.score("entropy_true") + table.score("entropy_pred")) / 2
    room = entropy - table.score("expected_mutual_info")
    return table.score("ami"), round(table.total * room, 6)


def _scores_of_heads(
    true: Sequence[Column], pred: Sequence[Column], length: int, features: FeatureCounter | None
) -> tuple[Floats, Floats]:
    """Of the first so many samples of each pair of columns, where those say anything."""
    head = slice(length)
    heads = ((x.take(head), y.take(head)) for x, y in zip(true, pred, strict=True))
    scores, weights = np.array([_score_and_weight(*each, features) for each in heads]).T
    return scores[weights > 0], weights[weights > 0]


def _score_of_random_rows(true: Column, pred: Column, length: int) -> float:
    """What a stretch of this length scores if the order of the rows means nothing."""
    draws = np.random.default_rng(0).permutation(len(true.codes))[: _RANDOM_STRETCHES * length]
    parts = np.array_split(draws, max(1, len(draws) // length))
    scores, weights = _scores_of_heads(
        [*map(true.take, parts)], [*map(pred.take, parts)], length, None
    )
    return float(np.average(scores, weights=weights)) if len(scores) else 1


def pooling_of(
    stretches: Sequence[Stretch], model: int, features: FeatureCounter | None
) -> Pooling:
    """At the length that shows the widest gap. AMI decides, as chance raises other measures."""
    true, pred = ([each.columns[at] for each in stretches] for at in (0, model + 1))
    whole = chained(true), chained(pred)
    pooled, _ = _score_and_weight(*whole, features)
    found = [Pooling(pooled, pooled, 0)]
    # Without labels, runs of similar rows cannot be thinned, so only long stretches are fair.
    for length in _LENGTHS[-1:] if features else _LENGTHS:
        scores, weights = _scores_of_heads(true, pred, length, features)
        if len(scores) >= _FEWEST_STRETCHES:
            mean, without_each = jackknife_of_mean(scores, weights)
            sizes = [1] * len(scores)
            least = estimate_by_blocks(SCORES["ami"], mean, without_each, sizes, 0.999).low
            if least > pooled and not features:
                # Even AMI is a little higher in few rows.
                usual = min(length, len(whole[0].codes) // len(true))
                least -= max(0, _score_of_random_rows(*whole, usual) - pooled)
            found.append(Pooling(mean, pooled, least - pooled))
    return max(found, key=lambda each: each.gap)
