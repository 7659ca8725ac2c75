"""A contingency table cut down to a grid that a person can read."""

import re
from typing import Any

import numpy as np

from incremental_info._core.tables.table import Table
from incremental_info._data.columns import Column
from incremental_info._data.types import Array, Floats
from incremental_info._reports.text import distinct_names
from incremental_info._state.table_state import weighed_cells


def _largest(column: Column, weights: Floats, most: int) -> tuple[Array, list[str], bool]:
    """Each cell's place among the largest labels, their names, and if the last pools the rest."""
    totals = np.bincount(column.codes, weights, len(column.labels))
    pooled = len(totals) > most
    kept = np.argsort(-totals, kind="stable")[: most - pooled].tolist()
    # By name, so that a live map keeps still.
    kept.sort(key=lambda code: _natural(column.labels[code]))
    places = np.full(len(totals), len(kept))
    places[kept] = np.arange(len(kept))
    names = distinct_names(column.labels[code] for code in kept)
    return places[column.codes], names + [f"({len(totals) - len(kept):,} more)"] * pooled, pooled


def _natural(label: object) -> tuple[str, str]:
    """Puts "class 2" before "class 10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(label)), repr(label)


def heat_map(table: Table, most_rows: int, most_columns: int) -> dict[str, Any]:
    """The heaviest labels, with each cluster placed by its largest class."""
    cells, unit = weighed_cells(table)
    weights = cells.weights() * unit
    row, rows, rows_pooled = _largest(cells.variables[0], weights, most_rows)
    # The clusters to show are those of the classes that are shown.
    in_view = weights * (row < len(rows) - rows_pooled)
    column, columns, columns_pooled = _largest(cells.variables[1], in_view, most_columns)
    grid = np.zeros((len(rows), len(columns)))
    np.add.at(grid, (row, column), weights)
    order = np.arange(len(columns))
    if len(rows):
        named = grid[: len(rows) - rows_pooled, : len(columns) - columns_pooled]
        order[: named.shape[1]] = np.argsort(named.argmax(axis=0), kind="stable")
    return {
        "rows": rows,
        "columns": [columns[place] for place in order],
        "cells": grid[:, order].tolist(),
        "pooled": [rows_pooled, columns_pooled],
    }
