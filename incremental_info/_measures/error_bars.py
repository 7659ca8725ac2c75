"""How sure a score is, by the jackknife: over cells for one table, and over blocks for models."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np

from incremental_info._data.cells import Cells
from incremental_info._data.types import Floats
from incremental_info._measures.registry import Measure

TOO_FEW_ROWS = "too few rows"
TOO_FEW_ERRORS = "too few errors for an interval"
HARDLY_VARIES = "no interval, as single rows hardly move this score"
TOO_CLOSE = "rival cells are too close for an interval"
NEAR_CHANCE = "too close to chance for an interval"
BIASED = "this measure has no valid interval"
TOO_HEAVY = "the total weight is too large for an interval"
# Beyond this, one sample changes a score by little more than its rounding error.
_MOST_ROWS = 3e9
_FEWEST_ROWS, _FEWEST_ERRORS = 30, 10
# For a measure that visits every cell at each read.
_MOST_CELLS = 2500
# Scores that differ by less are equal but for rounding.
_ROUNDING = 1e-12
_WIDE_GAP = 0.1


@dataclass(frozen=True)
class Estimate:
    """A score, the same less its bias, and an interval for what endless rows would give.

    Unless `reliable`, the rows are too few to trust the last three figures.

    >>> import incremental_info as ii
    >>> table = ii.Contingency()
    >>> table.update_many("a a b b".split(), [0, 1, 0, 1], w=[90, 10, 20, 80])
    >>> estimate = table.estimate("nmi")
    >>> estimate.low, estimate.score, estimate.high, estimate.reliable
    (0.26, 0.40, 0.52, True)
    """

    score: float
    corrected: float
    low: float
    high: float
    reliable: bool


def checked_level(level: object) -> float:
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}")
    return float(level)


def check_size(measure: Measure, cell_count: int) -> None:
    if measure.from_cells and cell_count > _MOST_CELLS:
        raise ValueError(
            f"an interval for {measure.name} is limited to {_MOST_CELLS:,} cells, and there are "
            f"{cell_count:,}: use compare, which gives one at any size"
        )


def clipped(value: float, measure: Measure) -> float:
    return float(min(max(value, measure.low), measure.high))


def _has_too_few_rows(cells: Cells) -> bool:
    total = cells.wholes.sum()
    return bool(total < _FEWEST_ROWS or np.count_nonzero(cells.wholes == 1) > total / 4)


def _two_largest(cells: Cells, side: int) -> tuple[Floats, Floats]:
    """For each label of that side, its largest cell and the runner-up."""
    codes, counts = cells.variables[side].codes, cells.wholes
    order = np.lexsort((-counts, codes))
    is_leader = np.diff(codes[order], prepend=-1) != 0
    sizes = np.zeros((2, codes.max() + 1))
    for size, places in zip(sizes, (order[is_leader], order[~is_leader]), strict=True):
        np.maximum.at(size, codes[places], counts[places])
    return sizes[0], sizes[1]


def _errors(cells: Cells, side: int) -> float:
    """The rows outside the largest cell of their label."""
    return float(cells.wholes.sum() - _two_largest(cells, side)[0].sum())


def is_too_sparse(measure: Measure, cells: Cells) -> bool:
    """Where most errors are alone in their cells, the cells never seen leave a bias."""
    if _has_too_few_rows(cells):
        return True
    alone = np.count_nonzero(cells.wholes == 1)
    share_alone = alone / max(_FEWEST_ERRORS, min(_errors(cells, 0), _errors(cells, 1)))
    possible = math.prod(len(side.labels) for side in cells.variables)
    rows_per_cell = cells.wholes.sum() / possible
    # AMI's own correction hides that bias, so its interval is not stretched for it.
    if measure.name == "ami" and rows_per_cell < 2 and share_alone > min(0.7, rows_per_cell):
        return True
    return bool(measure.weighs_each_cell and alone < possible / 20 and share_alone > 0.7)


def _luck_of_largest_cells(measure: Measure, cells: Cells) -> float:
    """The larger of two like cells owes its lead to luck, which no sample left out reveals."""
    luck = 0.0
    for side in measure.takes_largest_of:
        first, second = _two_largest(cells, side)
        noise = np.sqrt(first + second)
        luck += noise[(second > 0) & (first - second < 3 * noise)].sum()
    return float(luck / cells.wholes.sum())


def _doubt(measure: Measure, cells: Cells, error: float, high: float) -> str | None:
    total = cells.wholes.sum()
    if not measure.has_interval:
        return BIASED
    if _has_too_few_rows(cells):
        return TOO_FEW_ROWS
    if total > _MOST_ROWS:
        return TOO_HEAVY
    if _errors(cells, 1) < _FEWEST_ERRORS or error < _ROUNDING:
        is_nearly_right = max(_errors(cells, 0), _errors(cells, 1)) < _FEWEST_ERRORS
        return TOO_FEW_ERRORS if is_nearly_right else HARDLY_VARIES
    if is_too_sparse(measure, cells):
        return TOO_FEW_ROWS
    # At the least that an adjusted score can be, it stands still, and so looks far too sure.
    if high < 0:
        return NEAR_CHANCE
    return TOO_CLOSE if _luck_of_largest_cells(measure, cells) > error / 2 else None


def estimate(
    measure: Measure,
    cells: Cells,
    score: float,
    without_one: Floats,
    level: float,
    inflation: float,
) -> tuple[Estimate, str | None]:
    """`without_one` has the score less one sample of each cell. Also gives why it is unreliable.

    So many rows as `inflation` tell as much as one independent row would.
    """
    from statistics import NormalDist

    counts, total = cells.wholes, int(cells.wholes.sum())
    if total < 2:
        return Estimate(score, score, float(measure.low), float(measure.high), False), TOO_FEW_ROWS
    changes = without_one - score
    mean = math.fsum((counts * changes).tolist()) / total
    error = math.sqrt((total - 1) / total * math.fsum((counts * (changes - mean) ** 2).tolist()))
    error *= math.sqrt(inflation)
    corrected = score - (total - 1) * mean * (total <= _MOST_ROWS)
    # Cells that were never seen leave some bias, which the rarest cells hint at.
    ones, twos = (np.count_nonzero(counts == size) for size in (1, 2))
    far = corrected + (corrected - score) * 1.5 * min(2, ones / (2 * twos + 2)) * ones / len(counts)
    margin = NormalDist().inv_cdf((1 + level) / 2) * error
    # The bias of dependent rows may be greater by as much as their variance is.
    ends = corrected, far, score + (corrected - score) * inflation
    figures = corrected, min(ends) - margin, max(ends) + margin
    corrected, low, high = (clipped(figure, measure) for figure in figures)
    doubt = _doubt(measure, cells, error, high)
    doubt = doubt or (TOO_FEW_ROWS if total < _FEWEST_ROWS * inflation else None)
    return Estimate(score, corrected, low, high, doubt is None), doubt


def could_be_bias(measure: Measure, lead: float, winner: Cells, loser: Cells) -> bool:
    """Whether few rows alone could give one model this lead over another."""
    if _has_too_few_rows(winner) or _has_too_few_rows(loser):
        # Adjusted measures have most of that bias taken out, and it cannot explain a wide gap.
        return measure.low >= 0 or lead <= _WIDE_GAP
    luck, rivals_luck = (_luck_of_largest_cells(measure, each) for each in (winner, loser))
    if lead < abs(luck - rivals_luck) / 4:
        return True
    # Models with as many clusters have much the same bias, and it cancels.
    has_more_clusters = len(winner.variables[1].labels) > 1.5 * len(loser.variables[1].labels)
    alone = np.count_nonzero(winner.wholes == 1) / winner.wholes.sum()
    is_flattered = measure.weighs_each_cell and measure.has_interval and measure.low >= 0
    return bool(is_flattered and has_more_clusters and lead < 2 * alone)


def jackknife_of_mean(values: Floats, weights: Floats) -> tuple[float, Floats]:
    """The weighted mean, and the same without each value in turn."""
    total, weight = math.fsum((values * weights).tolist()), math.fsum(weights.tolist())
    return total / weight, (total - values * weights) / (weight - weights)


class BlockEstimate(NamedTuple):
    low: float
    high: float
    # Of the true value's being 0.
    p_value: float


def estimate_by_blocks(
    measure: Measure, value: float, without_each: Floats, sizes: Sequence[int], level: float
) -> BlockEstimate:
    """The jackknife, with each block weighed by its size."""
    from scipy.special import stdtr, stdtrit

    if max(abs(value), np.abs(without_each).max()) < _ROUNDING:
        return BlockEstimate(0.0, 0.0, 1.0)
    shares, freedom = np.array(sizes) / sum(sizes), len(sizes) - 1
    odds = 1 / shares - 1
    pseudo_values = value + odds * (value - without_each)
    corrected = float(shares @ pseudo_values)
    error = math.sqrt(np.mean((pseudo_values - corrected) ** 2 / odds))
    if not measure.has_interval or measure.is_for_small_classes:
        corrected = value  # What it charges for few rows is no bias, so it stays in.
    margin = float(stdtrit(freedom, (1 + level) / 2)) * error
    p_value = float(2 * stdtr(freedom, -abs(corrected) / error)) if error else 0.0
    return BlockEstimate(corrected - margin, corrected + margin, p_value)
