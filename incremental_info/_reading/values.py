"""A block's fields as labels, numbers and weights."""

import math
from typing import Any

import numpy as np
import pyarrow as pa

from incremental_info._core.base.arguments import checked_weight
from incremental_info._data.columns import Column, relabelled
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.types import Array, Floats
from incremental_info._reading.arrays import as_arrow, texts_of
from incremental_info._reading.blocks import Block, Fault, Field, InputError, shown
from incremental_info._reading.numbers import AMBIGUOUS, parse_numbers


def labels_of(field: Field) -> Column:
    return relabelled(field.codes, texts_of(field.values))


def report(block: Block, name: str, problems: dict[int, str], rows: Array | None) -> Array:
    """Add a fault for each row, of those in use, whose value has a problem; give their mask."""
    bad = np.zeros(block.length, bool)
    if problems:
        codes = block.fields[name].codes
        bad = np.isin(codes, list(problems)) & (True if rows is None else rows)
        for row in np.flatnonzero(bad).tolist():
            message = f"in column {shown(name)}, {problems[codes[row]]}"
            block.faults.append(Fault(block.line_of(row), message))
    return bad


def readings_of(
    block: Block, name: str, *, numeric: bool = True, lenient: bool = False
) -> MixedColumn:
    """With `numeric` off, no value is read as a number. If `lenient`, 1,250 is a label."""
    codes, values = block.fields[name]
    if values.type == pa.float32():
        values = values.cast(pa.string())  # So that its 0.1 is a CSV's 0.1.
    numbers = np.full(len(values), math.nan)
    if numeric:
        numbers, problems = parse_numbers(block, name, values)
        doubtful = [problem for problem in problems.values() if problem.endswith(AMBIGUOUS)]
        # Among words, a stray 1,250 is only one more label.
        if doubtful and not lenient and 2 * (len(problems) - len(doubtful)) < len(values):
            raise InputError(f"in column {shown(name)}, {doubtful[0]}")

    def labels(which: Array) -> list[Any]:
        return texts_of(values.take(as_arrow(which))) if len(which) else []

    return MixedColumn(codes, numbers, labels)


def weights_of(block: Block, name: str, rows: Array | None) -> tuple[Floats, Array]:
    """The weights, and a mask of the rows whose weight is at fault."""
    field = block.fields[name]
    numbers, problems = parse_numbers(block, name, field.values)
    for code in np.flatnonzero(~((numbers >= 2.0**-64) & (numbers <= 2.0**53))).tolist():
        try:
            checked_weight(numbers[code])
        except ValueError as error:
            missing = "the weight is missing: fill it in, or give 0 to leave the row out"
            problems.setdefault(code, missing if math.isnan(numbers[code]) else str(error))
    return numbers[field.codes], report(block, name, problems, rows)
