"""Whether a new topic has appeared among some embeddings.

A nearest-neighbour scan (after Kulldorff's spatial scan statistic, 1997) finds the ball that is
fullest of one block's rows. The next block then confirms it with a binomial test against other
reference rows, so the search cannot flatter the result.
"""

from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct, field
from scipy.special import bdtrc

from incremental_info._data.types import Array
from incremental_info._profiling.g_test import g_terms

BLOCK_ROWS, REFERENCE_ROWS = 1000, 4000
# The scan tries balls around this many of a block's rows, each with these numbers of neighbours.
_SEEDS, _NEIGHBOURS = 125, np.array([10, 20, 40, 80])
# The best few are moved to the mean of their rows, this many times.
_REFINED, _REFINEMENTS = 4, 2
# A topic is this many times as common as it was, and so unlikely by chance.
_TIMES_AS_COMMON, _LEVEL = 3, 1e-5
# A ball that passes this level is tested on further blocks too, up to this many together.
_PROMISING, _BLOCKS_TESTED = 1e-2, 2
# A confirmed topic goes on while it passes this level. A stricter one made small topics flap.
_GOING_ON = 0.1
_FEWEST_ROWS = 10
# A topic reaches out as far as rows are this many times as common as they were.
_MARGIN_FOR_A_SHARE = 1.3
# Rows are in another space if this share of a typical row's nearest neighbours are recent ones.
_RECENT_NEIGHBOURS = 0.9
# They are too if a typical row is further from the reference than all but this share of its own.
_FAR_QUANTILE = 0.05
# Similarities that differ by less are the same, given the rounding of the vectors.
_ROUNDING = 1e-4


def directions(vectors: Array, origin: Array) -> Array:
    """As unit vectors from the origin, which is the mean of the first rows."""
    moved = np.nan_to_num(vectors - origin, posinf=0, neginf=0)
    lengths = np.sqrt(np.einsum("ij,ij->i", moved, moved)).clip(1e-30)
    return np.asarray(moved / lengths[:, None], np.float32)


class Ball(Struct):
    """The unit vectors within some angle of a centre."""

    centre: np.ndarray
    # The least similarity to the centre: of the rows that are tested, and of all of the topic's.
    core: float
    edge: float
    # The rows in the core in each of the latest blocks that it was tested on.
    counts: list[int] = field(default_factory=list)

    def has(self, rows: Array, *, in_the_core: bool = False) -> Array:
        return np.asarray(
            rows @ self.centre >= (self.core if in_the_core else self.edge) - _ROUNDING
        )


class ReferenceRows(NamedTuple):
    """Two halves of the reference, so that a ball is never tested on the rows that found it."""

    to_search: Array
    to_test: Array


def _evidence(recent: Array, earlier: Array, share: float) -> Array:
    """The log-likelihood ratio that rows are recent more often than `share` of them would be."""
    total = recent + earlier
    return np.where(recent > total * share, g_terms(recent, total, share) / 2, 0)


def _counts_by_radius(centre: Array, block: Array, reference: Array) -> tuple[Array, Array, Array]:
    """The block's similarities to the centre, highest first; and how many rows of the block and
    of the reference reach each of those."""
    own, others = np.sort(block @ centre)[::-1], np.sort(reference @ centre)
    return own, np.arange(1, len(own) + 1), len(others) - others.searchsorted(own - _ROUNDING)


def _ball_around(centre: Array, block: Array, reference: Array) -> tuple[float, Ball]:
    """Its evidence, with the radius that gives the most."""
    centre = centre / max(1e-30, float(np.linalg.norm(centre)))
    own, recent, earlier = _counts_by_radius(centre, block, reference)
    expected = earlier * len(block) / len(reference)
    evidence = _evidence(recent, earlier, len(block) / (len(block) + len(reference)))
    evidence *= (recent >= _FEWEST_ROWS) & (recent > (_TIMES_AS_COMMON + 1) * expected)
    core = int(evidence.argmax())
    edge = core + int((recent - 2 * expected)[core:].argmax())
    return float(evidence[core]), Ball(centre, float(own[core]), float(own[edge]))


def _recent_neighbours(seeds: Array, block: Array, reference: Array) -> tuple[Array, Array]:
    """Each seed's nearest rows in order, and for each of those whether it is the block's."""
    similarities = np.hstack([seeds @ block.T, seeds @ reference.T])
    nearest = np.argpartition(similarities, -_NEIGHBOURS[-1], axis=1)[:, -_NEIGHBOURS[-1] :]
    # Of equal rows the reference's come first, so that ties are no evidence.
    order = np.lexsort((-nearest, -np.take_along_axis(similarities, nearest, 1)))
    nearest = np.take_along_axis(nearest, order, 1)
    return nearest, nearest < len(block)


def search(block: Array, reference: ReferenceRows) -> Ball | None:
    if len(block) < _NEIGHBOURS[-1]:
        return None
    others, seeds = reference.to_search, block[:: -(-len(block) // _SEEDS)]
    nearest, is_recent = _recent_neighbours(seeds, block, others)
    recent = is_recent.cumsum(1)[:, _NEIGHBOURS - 1]
    evidence = _evidence(recent, _NEIGHBOURS - recent, len(block) / (len(block) + len(others)))
    found = []
    for seed in np.argsort(-evidence.max(1), kind="stable")[:_REFINED].tolist():
        size = _NEIGHBOURS[evidence[seed].argmax()]
        members = block[nearest[seed, :size][is_recent[seed, :size]]]
        for _ in range(_REFINEMENTS):
            if len(members):
                found.append(_ball_around(members.mean(0), block, others))
                members = block[found[-1][1].has(block)]
    most, ball = max(found, key=lambda each: each[0], default=(0, None))
    return ball if most > 0 else None


def test(
    ball: Ball, block: Array, reference: ReferenceRows, *, was_present: bool
) -> Literal["present", "promising", "absent"]:
    """On a block that had no part in finding it."""
    now, earlier = (int(ball.has(x, in_the_core=True).sum()) for x in (block, reference.to_test))
    ball.counts = [*ball.counts, now][-_BLOCKS_TESTED:]
    recent, ratio = sum(ball.counts), len(ball.counts) * len(block) / len(reference.to_test)
    chance = bdtrc(recent - 1, recent + earlier, ratio / (1 + ratio)) if recent else 1
    times = recent / max(1e-9, earlier * ratio)
    level = _GOING_ON if was_present else _PROMISING
    if chance >= level or now < max(1, earlier * len(block) / len(reference.to_test)):
        return "absent"
    if was_present:
        return "present" if 2 * times > _TIMES_AS_COMMON else "absent"
    if chance < _LEVEL and now >= _FEWEST_ROWS and times >= _TIMES_AS_COMMON:
        return "present"
    return "promising" if len(ball.counts) < _BLOCKS_TESTED else "absent"


def widened(ball: Ball, block: Array, reference: ReferenceRows) -> Ball:
    """A confirmed ball moves towards the middle of its topic, of which the scan saw one part."""
    for _ in range(_REFINEMENTS):
        centre = ball.centre + 2 * block[ball.has(block)].mean(0)
        evidence, moved = _ball_around(centre, block, reference.to_search)
        ball = Ball(moved.centre, moved.core, moved.edge, ball.counts) if evidence > 0 else ball
    return ball


def share_of(ball: Ball, block: Array, reference: ReferenceRows) -> float:
    """Beyond the share that the reference has in the same place."""
    _, recent, earlier = _counts_by_radius(ball.centre, block, reference.to_test)
    expected = earlier * len(block) / len(reference.to_test)
    place = int((recent - _MARGIN_FOR_A_SHARE * expected).argmax())
    return max(0.0, float(recent[place] - expected[place]) / len(block))


def are_in_another_space(rows: Array, reference: Array) -> bool:
    """As the vectors of another embedding model are: far from the reference, or near each other."""
    held_out, rest = np.split(reference, [len(reference) // 5])
    usual, nearest = ((each @ rest.T).max(1) for each in (held_out, rows))
    if np.median(nearest) < np.quantile(usual, _FAR_QUANTILE):
        return True
    others = reference[: max(len(rows), _NEIGHBOURS[-1])]
    is_recent = _recent_neighbours(rows[:: -(-len(rows) // _SEEDS)], rows, others)[1]
    return bool(np.median(is_recent[:, 1 : _NEIGHBOURS[0] + 1].mean(1)) >= _RECENT_NEIGHBOURS)
