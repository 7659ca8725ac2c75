"""How much better a challenger scores than the champion, on the rows that both predicted."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from incremental_info._core.tables.table import Reader
from incremental_info._data.columns import Column, joined, parts_of_labels
from incremental_info._data.numbers import steady
from incremental_info._data.types import Floats
from incremental_info._keyed.cube import Cube
from incremental_info._keyed.table import KeyedTable
from incremental_info._measures.dependence import inflation_of_sum
from incremental_info._measures.registry import PAIR_MEASURES, Measure, make_readers
from incremental_info._reports.scoreboard import Scoreboard

KEYS = ("difference", "difference_low", "difference_high")
NO_DIFFERENCE: dict[str, float | None] = dict.fromkeys(KEYS)
# An interval costs a read for each cell, and says nothing on fewer rows than the last.
_MOST_CELLS, _MOST_COSTLY_CELLS, _FEWEST_ROWS = 10_000, 1000, 30
_DEVIATIONS_FOR_95 = 1.96


def with_interval(difference: float, half_width: float | None) -> dict[str, float | None]:
    ends = (
        (None, None) if half_width is None else (difference - half_width, difference + half_width)
    )
    return {key: x and steady(x) for key, x in zip(KEYS, (difference, *ends), strict=True)}


def ranking_measure(board: Scoreboard, cube: Cube) -> Measure:
    """Chance flatters the NMI of a model with many clusters, so by default AMI decides."""
    is_whole = not (cube.weights % 1).any()
    return PAIR_MEASURES["ami"] if is_whole and board.is_default else board.headline


def _score_and_pulls(cube: Cube, reader: Reader, most_cells: int) -> tuple[float, Floats | None]:
    """For each of the cube's cells, how far one more row there moves the score."""
    table, cells, pulls = cube.table(), joined([cube.true, cube.pred]), []
    score = reader(table)
    if len(cells.labels) > most_cells:
        return score, None
    pairs: Any = cells.labels
    for pair in pairs:
        table.update(*pair)
        pulls.append(reader(table) - score)
        table.revert(*pair)
    return score, np.array(pulls)[cells.codes]


def _difference(
    cube: Cube, measure: Measure, options: Mapping[str, object], rows: float, recent: Column | None
) -> dict[str, float | None]:
    """The challenger's score less the champion's, with a 95% interval.

    Each of the cube's clusters is a pair of the champion's and the challenger's, and its weights
    are worth so many independent `rows`. `recent` has the latest rows in order, as tuples of the
    version, the class and that pair.
    """
    is_whole = not (cube.weights % 1).any()
    if measure.needs_whole and not is_whole:
        return NO_DIFFERENCE
    if not is_whole:
        cube = cube._replace(weights=cube.weights * (max(1, rows) / cube.weights.sum()))
    (reader,), total = make_readers([measure], options).values(), cube.weights.sum()
    most = (
        _MOST_COSTLY_CELLS // (10 if measure.from_cells else 1)
        if measure.is_costly
        else _MOST_CELLS
    )
    gain, variance, pull_of = 0.0, 0.0, dict[Hashable, float]()
    for own in (versions := cube.by_version()).values():
        sides = (own._replace(pred=each) for each in parts_of_labels(own.pred, 2))
        (first, first_pulls), (second, pulls) = (
            _score_and_pulls(x, reader, most // len(versions)) for x in sides
        )
        share = own.weights.sum() / total
        gain += float(share * (second - first))
        if pulls is None or first_pulls is None:
            variance = math.nan
            continue
        pulls = share * (pulls - first_pulls)
        pulls -= np.average(pulls, weights=own.weights)
        variance += float((own.weights * pulls**2).sum())
        pull_of |= zip(
            joined([own.versions, own.true, own.pred]).listed(), pulls.tolist(), strict=True
        )
    if math.isnan(variance) or rows < _FEWEST_ROWS or not measure.has_interval:
        return with_interval(gain, None)
    if recent is not None:
        variance *= inflation_of_sum(
            recent.codes, np.array([pull_of.get(x, 0) for x in recent.labels])
        )
    return with_interval(gain, _DEVIATIONS_FOR_95 * math.sqrt(variance * max(1, total / rows)))


def differences(
    both: KeyedTable, board: Scoreboard, options: Mapping[str, object]
) -> dict[Hashable, dict[str, float | None]]:
    """For each group of a table whose clusters are pairs of the champion's and the challenger's."""
    in_order, found = both.in_order(), {}
    for key, cube in both.cube().by_group().items():
        measure, rows = ranking_measure(board, cube), both.independent_rows(cube.weights.sum())
        found[key] = _difference(cube, measure, options, rows, in_order.get(key))
    return found
