"""What a table holds, as plain values and back. Copying, merging and saving all go this way."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from incremental_info._core.base.windowed import NEVER, Windowed
from incremental_info._core.tables import bulk
from incremental_info._core.tables.export import export_cells, export_labels, export_samples
from incremental_info._core.tables.table import Table
from incremental_info._data.cells import MAX_TOTAL, TOTAL_TOO_LARGE, Cells
from incremental_info._data.columns import Column
from incremental_info._data.samples import Samples, checked_weights
from incremental_info._data.types import Array, Floats, Integers, State
from incremental_info._windows import Fading, Sliding, Window, window_state

LAYOUTS = {
    "cells": np.dtype([("codes", "<u4", 2), ("whole", "<u8"), ("fraction", "<u8")]),
    "samples": np.dtype([("codes", "<u4", 2), ("weight", "<f8"), ("time", "<i8")]),
}


def _variables(codes: Array, labels: Sequence[Sequence[Hashable]]) -> list[Column]:
    return [Column(codes[:, axis].astype(np.int64), each) for axis, each in enumerate(labels)]


def cells_of(table: Table) -> Cells:
    """The counts as stored, which for a fading table are in units of `_unit()`."""
    with table._guard:
        labels, rows = export_labels(table), export_cells(table)
    # Put into another table in hash order, cells would pile up in one corner of it.
    rows = rows[np.argsort(rows[:, 0] << 32 | rows[:, 1])]
    return Cells(_variables(rows, labels), rows[:, 2].astype(np.int64), rows[:, 3].copy())


def weighed_cells(table: Table) -> tuple[Cells, float]:
    """The counts as stored, and what a count of 1 weighs."""
    with table._guard:
        return cells_of(table), table._unit()


def samples_of(table: Table) -> Samples:
    """A sliding window's contents, oldest first."""
    with table._guard:
        labels, (codes, weights, times) = export_labels(table), export_samples(table)
    order = np.argsort(times, kind="stable")
    return Samples(_variables(codes[order], labels), weights[order], times[order])


def add_cells(table: Table, parts: Sequence[Cells]) -> None:
    added = sum(part.exact_total() for part in parts)
    with table._guard:
        if table._exact_weight() + added > MAX_TOTAL << 64:
            raise ValueError(TOTAL_TOO_LARGE)
        for part in parts:
            bulk.add_cells(table, *part)


def clock_state(windowed: Windowed, window: Window) -> State:
    return {
        "window": window_state(window),
        "clock": windowed._clock,
        "late": windowed._late,
        "origin": windowed._origin,
        "scale": windowed._scale,
    }


def export_table(table: Table, window: Window) -> State:
    # A window's counts follow from its samples, so they are not stored beside them.
    fields: tuple[Array | None, ...]
    with table._guard:
        state = clock_state(table, window)
        if isinstance(window, Sliding):
            samples = samples_of(table)
            name, variables, fields = "samples", samples.columns(), samples[1:]
        else:
            cells = cells_of(table)
            name, variables, fields = "cells", cells.variables, cells[1:]
    records = np.zeros(len(variables[0].codes), LAYOUTS[name])
    for axis, variable in enumerate(variables):
        records["codes"][:, axis] = variable.codes
    for field, values in zip(records.dtype.names[1:], fields, strict=True):  # type: ignore[index]
        records[field] = values
    return {**state, "labels": [list(v.labels) for v in variables], name: records.tobytes()}


def records_in(state: State, window: Window, variable_count: int) -> tuple[Array, list[Column]]:
    """Saved state is not trusted, as the core indexes by these codes unchecked."""
    name = "samples" if isinstance(window, Sliding) else "cells"
    records = np.frombuffer(state[name], LAYOUTS[name])
    if len(state["labels"]) != variable_count:
        raise ValueError("the wrong number of variables")
    variables = _variables(records["codes"], [list(each) for each in state["labels"]])
    if any((variable.codes >= len(variable.labels)).any() for variable in variables):
        raise ValueError("a code without a label")
    return records, variables


def checked_samples(
    records: Array, clocks: Array | int, window: Sliding
) -> tuple[Floats | None, Integers]:
    """Their weights and times. `clocks` are those of their tables."""
    times = records["time"].astype(np.int64)
    if (times > clocks).any() or (times <= NEVER).any():
        raise ValueError("a sample from after the clock")
    if (times <= clocks - (window_state(window) or {})["length"]).any():
        raise ValueError("a sample from before the window")
    return checked_weights(records["weight"].astype(np.float64), len(records)), times


def checked_cells(
    records: Array, variables: list[Column], origins: Array | int, window: Window, tables: Array
) -> Cells:
    """`origins` are those of their tables, and `tables` says which cells are of the same one."""
    wholes, fractions = records["whole"], records["fraction"].astype(np.uint64)
    totals = np.bincount(tables, wholes.astype(np.float64))
    if not (wholes | fractions).all() or (totals > 1.001 * MAX_TOTAL).any():
        raise ValueError("an empty cell or an impossible total")
    if isinstance(window, Fading) and len(records) and np.any(origins == NEVER):
        raise ValueError("fading counts without a time")
    return Cells(variables, wholes.astype(np.int64), fractions)


def import_table(table: Table, window: Window, state: State, variable_count: int) -> None:
    """Fill an empty table."""
    records, variables = records_in(state, window, variable_count)
    table._restore_clock(state)
    if isinstance(window, Sliding):
        bulk.feed(table, variables, *checked_samples(records, table._clock, window))
        return
    all_one = np.zeros(len(records), np.int64)
    add_cells(table, [checked_cells(records, variables, table._origin, window, all_one)])
    if not math.isfinite(table.total):
        raise ValueError("an impossible total")
