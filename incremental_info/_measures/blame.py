"""Which classes and clusters are to blame for a score."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from incremental_info._data.cells import Cells
from incremental_info._data.columns import Column
from incremental_info._data.frames import by_name
from incremental_info._measures.matching import matched_cells

SIDES = ("true", "pred")
FEWEST_TO_JUDGE = 10


def _in_name_order(column: Column) -> Column:
    """So that ties are settled by the labels, and not by the order they came in."""
    order = sorted(range(len(column.labels)), key=lambda code: by_name(column.labels[code]))
    return Column(np.argsort(order)[column.codes], [column.labels[code] for code in order])


def _sorted(cells: Cells) -> tuple[Column, Column, Any]:
    true, pred = map(_in_name_order, cells.variables)
    order = np.lexsort((pred.codes, true.codes))
    return true.take(order), pred.take(order), cells.weights()[order]


def breakdown(cells: Cells, unit: float, side: str) -> list[dict[str, Any]]:
    """A stored count of 1 weighs `unit`."""
    if not len(cells.wholes):
        return []
    true, pred, counts = _sorted(cells)
    own, other = (true, pred) if side == "true" else (pred, true)
    sizes, shares = np.bincount(own.codes, counts), counts / counts.sum()
    split, mixed = (
        np.bincount(own.codes, shares * np.log(np.bincount(codes, counts)[codes] / counts))
        for codes in (true.codes, pred.codes)
    )
    by_size = np.lexsort((-counts, own.codes))
    largest = by_size[np.diff(own.codes[by_size], prepend=-1) != 0]
    columns = {
        "label": own.labels,
        "weight": (sizes * unit).tolist(),
        "partner": other.take(largest).listed(),
        "overlap": (counts[largest] / sizes).tolist(),
        "split": split.tolist(),
        "mixed": mixed.tolist(),
    }
    worst_first = np.lexsort((-(split + mixed) / sizes, sizes * unit < FEWEST_TO_JUDGE))
    return [{key: each[code] for key, each in columns.items()} for code in worst_first.tolist()]


def matching(cells: Cells) -> dict[Hashable, Hashable]:
    if not len(cells.wholes):
        return {}
    true, pred, counts = _sorted(cells)
    places = matched_cells(true.codes, pred.codes, counts)
    return dict(zip(pred.take(places).listed(), true.take(places).listed(), strict=True))
