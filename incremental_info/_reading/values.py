"""A block's fields as labels, numbers and weights."""

import math
import re
from typing import Any

import numpy as np
import pyarrow as pa

from incremental_info._coding import Readings
from incremental_info._columns import Column, relabelled
from incremental_info._core.arguments import checked_weight
from incremental_info._reading.arrays import as_arrow
from incremental_info._reading.blocks import Block, Fault, Field, InputError, shown
from incremental_info._types import Array, Floats

_DECIMAL_COMMA = re.compile(r"[+-]?(\d*|\d{1,3}(\.\d{3})+),\d+([eE][+-]?\d+)?")
_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_AMBIGUOUS = "may mark thousands or decimals: write numbers as 1250 or 1.25"


def texts_of(values: Any) -> list[str | None]:
    """Trimmed text, with None for what is empty or null."""
    if values.type == pa.string():
        texts = values.to_pylist()
    else:
        try:
            texts = values.cast(pa.string()).to_pylist()
        except pa.ArrowException:
            texts = [None if value is None else str(value) for value in values.to_pylist()]
        if pa.types.is_floating(values.type):
            texts = [None if text == "nan" else text for text in texts]
    return [(text and text.strip()) or None for text in texts]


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


def as_floats(values: Any) -> Floats | None:
    """The values, with NaN for nulls, if Arrow can read every one as a number."""
    if pa.types.is_temporal(values.type) or pa.types.is_boolean(values.type):
        return None
    try:
        numbers = values.cast(pa.float64(), safe=False)
    except pa.ArrowException:
        return None
    return np.array(numbers.to_pylist() if numbers.null_count else np.from_dlpack(numbers), float)


def parse_numbers(values: Any, decimal_comma: bool) -> tuple[Floats, dict[int, str]]:
    """Each distinct value as a number, NaN if it is missing; and what is wrong with the rest."""
    numbers = as_floats(values) if len(values) else np.empty(0)
    if numbers is not None:
        return numbers, {}
    texts = texts_of(values)
    # One value such as 0,5 settles what the comma means in 1,250.
    settled = any(
        _DECIMAL_COMMA.fullmatch(text) and not _THOUSANDS_OR_DECIMALS.fullmatch(text)
        for text in texts
        if text and "," in text
    )
    numbers, problems = np.full(len(texts), math.nan), {}
    for code, text in enumerate(texts):
        if text is None:
            continue
        if "," in text and _DECIMAL_COMMA.fullmatch(text):
            if not settled or (not decimal_comma and _THOUSANDS_OR_DECIMALS.fullmatch(text)):
                problems[code] = f"the comma in {shown(text)} {_AMBIGUOUS}"
                continue
            text = text.replace(".", "").replace(",", ".")
        try:
            numbers[code] = float(text.replace("_", "?").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            problems[code] = f"{shown(text)} is not a number: write it as 1250 or 1.25"
    return numbers, problems


def readings_of(
    block: Block, name: str, *, numeric: bool = True, lenient: bool = False
) -> Readings:
    """With `numeric` off, no value is read as a number. If `lenient`, 1,250 is a label."""
    codes, values = block.fields[name]
    if values.type == pa.float32():
        values = values.cast(pa.string())  # So that its 0.1 is a CSV's 0.1.
    numbers = np.full(len(values), math.nan)
    if numeric:
        numbers, problems = parse_numbers(values, block.decimal_comma)
        doubtful = [problem for problem in problems.values() if problem.endswith(_AMBIGUOUS)]
        # Among words, a stray 1,250 is only one more label.
        if doubtful and not lenient and 2 * (len(problems) - len(doubtful)) < len(values):
            raise InputError(f"in column {shown(name)}, {doubtful[0]}")

    def labels(which: Array) -> list[Any]:
        return texts_of(values.take(as_arrow(which))) if len(which) else []

    return Readings(codes, numbers, labels)


def weights_of(block: Block, name: str, rows: Array | None) -> tuple[Floats, Array]:
    """The weights, and a mask of the rows whose weight is at fault."""
    field = block.fields[name]
    numbers, problems = parse_numbers(field.values, block.decimal_comma)
    for code in np.flatnonzero(~((numbers >= 2.0**-64) & (numbers <= 2.0**53))).tolist():
        try:
            checked_weight(numbers[code])
        except ValueError as error:
            missing = "the weight is missing: fill it in, or give 0 to leave the row out"
            problems.setdefault(code, missing if math.isnan(numbers[code]) else str(error))
    return numbers[field.codes], report(block, name, problems, rows)
