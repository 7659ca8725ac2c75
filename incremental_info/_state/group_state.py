"""What a set of groups holds, by column and back. Copying, merging and saving all go this way."""

from collections.abc import Hashable, Sequence

import numpy as np

from incremental_info._core.base.counting import in_order_of_appearance, number_objects
from incremental_info._core.tables.export import export_cells, export_labels, export_samples
from incremental_info._core.tables.groups import Groups
from incremental_info._core.tables.table import Table
from incremental_info._data.cells import Cells
from incremental_info._data.columns import Column
from incremental_info._data.types import Array, Floats, State
from incremental_info._state.table_state import (
    LAYOUTS,
    checked_cells,
    checked_samples,
    clock_state,
    records_in,
)
from incremental_info._windows import Sliding, Window

# For each group: how many of the records are its own, and its table's clock.
_HEADS = np.dtype([("records", "<u8"), ("clock", "<i8"), ("origin", "<i8"), ("scale", "<f8")])


def add_group_cells(groups: Groups, cells: Cells, order: Array) -> None:
    """The first variable holds the keys, in runs. New groups are made in the `order` of codes."""
    keys = cells.variables[0]
    places = np.zeros(len(keys.labels), np.int64)
    places[order] = np.arange(len(order))
    variables = [Column(places[keys.codes], ()), *cells.variables[1:]]
    tables = groups._open(Column(order, keys.labels).listed())
    try:
        groups._add_cells(tables, variables, cells.wholes, cells.fractions)
    finally:
        groups._review(tables)


def _records_of(tables: Sequence[Table], name: str) -> tuple[Array, list[int]]:
    """With the codes of each table's own labels; and how many each table has."""
    if name == "cells":
        parts = [export_cells(table) for table in tables]
        rows = np.concatenate([np.empty((0, 4), np.uint64), *parts])
        fields, sizes = [rows[:, :2], rows[:, 2], rows[:, 3]], list(map(len, parts))
    else:
        held = [export_samples(table) for table in tables]
        fields = [np.concatenate(each) for each in zip(*held, strict=True)]
        sizes = [len(weights) for _, weights, _ in held]
    records = np.zeros(sum(sizes), LAYOUTS[name])
    for field, values in zip(records.dtype.names or (), fields, strict=False):
        records[field] = values
    return records, sizes


def _labelled_records(
    tables: Sequence[Table], name: str
) -> tuple[Array, Array, list[list[Hashable]]]:
    """The records of all the tables, the table of each, and the labels of their codes."""
    records, sizes = _records_of(tables, name)
    own_labels = [export_labels(table) for table in tables]
    owners = np.repeat(np.arange(len(tables)), sizes)
    labels: list[list[Hashable]] = []
    for axis in range(2):
        codes, distinct = number_objects([label for own in own_labels for label in own[axis]])
        starts = np.cumsum([0, *(len(own[axis]) for own in own_labels)])
        records["codes"][:, axis] = codes[starts[owners] + records["codes"][:, axis]]
        labels.append(distinct)
    return records, owners, labels


def _keys_and_tables(groups: Groups) -> tuple[list[Hashable], list[Table]]:
    keys = groups._keys()
    return keys, [table for table in map(groups._table, keys) if table is not None]


def weighed_group_cells(groups: Groups) -> tuple[list[Column], Floats]:
    """The key, class and cluster of each cell, and what it weighs now."""
    with groups._guard:
        keys, tables = _keys_and_tables(groups)
        records, owners, labels = _labelled_records(tables, "cells")
        units = np.array([table._unit() for table in tables])
    sides = (Column(records["codes"][:, x].astype(np.int64), labels[x]) for x in range(2))
    weights = (records["whole"] + records["fraction"] * 2.0**-64) * units[owners]
    return [Column(owners, keys), *sides], weights


def export_groups(groups: Groups, window: Window) -> State:
    name = "samples" if isinstance(window, Sliding) else "cells"
    with groups._guard:
        state, (keys, tables) = clock_state(groups, window), _keys_and_tables(groups)
        records, owners, labels = _labelled_records(tables, name)
        clocks = [(table._clock, table._origin, table._scale) for table in tables]
    sizes = np.bincount(owners, minlength=len(keys)).tolist()
    heads = np.array([(size, *clock) for size, clock in zip(sizes, clocks, strict=True)], _HEADS)
    # Samples go oldest first. Cells in hash order would pile up in one corner of a new table.
    within = [records["time"]] if name == "samples" else records["codes"].T[::-1]
    records = records[np.lexsort((*within, owners))]
    saved = {"keys": keys, "groups": heads.tobytes(), "labels": labels, name: records.tobytes()}
    return state | saved


def contents_of(state: State, window: Window) -> tuple[Array, list[Column], Array]:
    """The heads; the keys, classes and clusters of the records; and the records."""
    heads = np.frombuffer(state["groups"], _HEADS)
    records, variables = records_in(state, window, 2)
    if len(heads) != len(state["keys"]) or sum(heads["records"].tolist()) != len(records):
        raise ValueError("groups and records that do not match")
    owners = np.repeat(np.arange(len(heads)), heads["records"].astype(np.int64))
    return heads, [Column(owners, list(state["keys"])), *variables], records


def import_groups(groups: Groups, window: Window, state: State) -> None:
    """Fill an empty set of groups, trusting nothing."""
    heads, variables, records = contents_of(state, window)
    keys = variables[0]
    groups._restore_clock(state)
    tables = groups._open(keys.labels)
    if len(groups) != len(tables) or not heads["records"].all():
        raise ValueError("a group twice, or an empty one")
    for table, (_, clock, origin, scale) in zip(tables, heads.tolist(), strict=True):
        if window is not None:
            table._restore_clock({"clock": clock, "origin": origin, "scale": scale, "late": 0})
    if isinstance(window, Sliding):
        groups._feed(variables, *checked_samples(records, heads["clock"][keys.codes], window))
    else:
        cells = checked_cells(records, variables, heads["origin"][keys.codes], window, keys.codes)
        add_group_cells(groups, cells, in_order_of_appearance(keys.codes, len(tables)))
