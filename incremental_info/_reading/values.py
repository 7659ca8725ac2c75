"""A block's fields as labels, numbers and weights."""

import math
import re
from typing import Any

import numpy as np
import pyarrow as pa

from incremental_info._core.base.arguments import checked_weight
from incremental_info._data.columns import Column, relabelled
from incremental_info._data.embeddings import EmbeddingCheck
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.types import Array, Floats
from incremental_info._data.vectors import Vectors, list_in_text, shortened_error
from incremental_info._reading.arrays import as_arrow, no_values, texts_of
from incremental_info._reading.blocks import Block, Fault, Field, InputError, shown
from incremental_info._reading.guessing.numbers import first_doubt, parse_numbers

_WHOLE = re.compile(r"(-?\d+)\.0+")


def labels_of(field: Field) -> Column:
    return relabelled(field.codes, texts_of(field.values))


def ids_of(field: Field) -> Column:
    """7.0 is 7, as a writer that holds its ids as floats spells them so."""
    texts = texts_of(field.values)
    if ".0" in "".join(filter(None, texts)):
        texts = [x and (whole[1] if (whole := _WHOLE.fullmatch(x)) else x) for x in texts]
    return relabelled(field.codes, texts)


def add_faults(block: Block, name: str, problems: dict[int, str], rows: Array, code: str) -> Array:
    """Add a fault for each row, of those in use, whose value has a problem; give their mask."""
    bad = np.zeros(block.length, bool)
    if problems:
        values = block.fields[name].codes
        bad = np.isin(values, list(problems)) & rows
        for row in np.flatnonzero(bad).tolist():
            message = f"in column {shown(name)}, {problems[values[row]]}"
            block.faults.append(Fault(block.line_of(row), message, code))
    return bad


def read_lists(block: Block, name: str) -> Any:
    """Turns text such as [1, 2, 3] into the block's vectors, or gives the lists if they hold text.

    A row whose text is no such list gets a fault, once.
    """
    codes, values = block.fields[name]
    first = values[:8].to_pylist() if values.type == pa.string() else []
    if name in block.vectors or not any(x.lstrip().startswith("[") for x in first if x):
        return None
    found = [*map(list_in_text, values.to_pylist())]
    if 2 * found.count(None) > len(found):
        return None
    problems = {
        code: "this is no list, as the others are" if each is None else shortened_error(name)
        for code, each in enumerate(found)
        if each is None or "..." in each
    }
    is_bad = add_faults(block, name, problems, np.ones(block.length, bool), "bad_vector")
    block.parsed[name, "unreadable"] = is_bad
    usable = [None if code in problems else each for code, each in enumerate(found)]
    lists = pa.array(usable, pa.list_(pa.string())).take(as_arrow(codes))
    try:
        vectors = Vectors.of_arrow(lists.cast(pa.list_(pa.float64())))
    except pa.ArrowInvalid:
        return lists
    assert vectors is not None
    block.vectors[name], block.fields[name] = vectors, no_values(block.length)
    return None


def add_vector_faults(block: Block, check: EmbeddingCheck, versions: Column | None) -> Array:
    """Add a fault for each row with an embedding that is broken; give the mask of all bad rows."""
    is_bad = np.zeros(block.length, bool)
    for name, vectors in block.vectors.items():
        is_bad |= block.parsed.get((name, "unreadable"), False)
        found = check.problems(name, vectors, versions)
        block.faults += [Fault(block.line_of(row), x, "bad_vector") for row, x in found.items()]
        is_bad[list(found)] = True
    return is_bad


def mixed_column_of(
    block: Block, name: str, *, numeric: bool = True, lenient: bool = False
) -> MixedColumn:
    """With `numeric` off, no value is read as a number. If `lenient`, 1,250 is a label.

    Only a lenient reader tells an absent key from a null: a whole file is one table.
    """
    if name in block.vectors:
        return MixedColumn.of_vectors(block.vectors[name], block.lacking(name) if lenient else None)
    codes, values = block.fields[name]
    if numeric and not lenient and (doubt := first_doubt(block, name)):
        raise InputError(f"in column {shown(name)}, {doubt}")
    numbers = parse_numbers(block, name)[0][codes] if numeric else np.full(len(codes), math.nan)

    def spell(which: Array) -> list[Any]:
        return texts_of(values.take(as_arrow(which))) if len(which) else []

    return MixedColumn(numbers, codes, spell, block.lacking(name) if lenient else None)


def weights_of(block: Block, name: str, rows: Array) -> tuple[Floats, Array]:
    """The weights, and a mask of the rows whose weight is at fault."""
    field = block.fields[name]
    numbers, doubts = parse_numbers(block, name)
    problems = dict(doubts)
    odd = np.flatnonzero(~((numbers >= 2.0**-64) & (numbers <= 2.0**53)))
    texts = texts_of(field.values.take(as_arrow(odd))) if len(odd) else []
    for code, text in zip(odd.tolist(), texts, strict=True):
        try:
            checked_weight(numbers[code])
        except ValueError as error:
            problem = str(error)
            if text is None or text.casefold() == "nan":
                problem = "the weight is missing: fill it in, or give 0 to leave the row out"
            elif math.isnan(numbers[code]):
                problem = f"{shown(text)} is not a number: write it as 1250 or 1.25"
            problems.setdefault(code, problem)
    return numbers[field.codes], add_faults(block, name, problems, rows, "bad_weight")
