"""Text as numbers, whichever of point and comma a column uses for decimals and for thousands."""

import math
import re
from typing import Any

import numpy as np
import pyarrow as pa

from incremental_info._data.types import Floats
from incremental_info._reading.arrays import as_floats, texts_of
from incremental_info._reading.blocks import Block, shown

AMBIGUOUS = "may mark thousands or decimals: write numbers as 1250 or 1.25"
_DECIMALS, _THOUSANDS = "decimals", "thousands"
_OTHER = {".": ",", ",": "."}
_NAMES = {".": "point", ",": "comma"}
# A true minus sign, and the no-break spaces that only ever mark thousands.
_TYPOGRAPHY = str.maketrans("\N{MINUS SIGN}", "-", "\u00a0\u202f")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_FRACTION = re.compile(r"[+-]?\d*([.,])\d+([eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?\d{1,3}([.,])\d{3}(?:\1\d{3})*(?P<fraction>(?!\1)[.,]\d+)?")


def _learn_roles(texts: list[str], roles: dict[str, str]) -> None:
    """One value such as 0,5 or 2.000,5 settles what a mark means in 1,250, and for good."""
    telling = [text for text in texts if not _EITHER.fullmatch(text)]
    for text in telling:
        if match := _FRACTION.fullmatch(text):
            roles.setdefault(match[1], _DECIMALS)
    for text in telling:
        if (match := _GROUPED.fullmatch(text)) and match["fraction"]:
            roles.setdefault(match[1], _THOUSANDS)
            roles.setdefault(_OTHER[match[1]], _DECIMALS)


def _plainly(text: str, roles: dict[str, str], decimal_comma: bool) -> str:
    """The text as `float` reads it."""
    if match := _EITHER.fullmatch(text):
        mark = match[1]
        if mark == "." and roles.get(",") != _DECIMALS:
            roles.setdefault(mark, _DECIMALS)
        if roles.get(mark) == _THOUSANDS:
            return text.replace(mark, "")
        if mark not in roles or (mark == "," and not decimal_comma):
            raise ValueError(f"the {_NAMES[mark]} in {shown(text)} {AMBIGUOUS}")
    elif match := _GROUPED.fullmatch(text):
        mark = match[1]
        if roles.get(mark) == _THOUSANDS:
            text = text.replace(mark, "")
        elif match["fraction"]:
            raise ValueError(
                f"{shown(text)} has a {_NAMES[mark]} for thousands, but in other rows that "
                + AMBIGUOUS
            )
    return text.replace(",", ".")


def parse_numbers(block: Block, name: str, values: Any) -> tuple[Floats, dict[int, str]]:
    """Each distinct value as a number, NaN if it is missing; and what is wrong with the rest."""
    roles = block.separator_roles.setdefault(name, {})
    numbers = as_floats(values) if len(values) else np.empty(0)
    point_is_plain = values.type != pa.string() or not roles or roles.get(".") == _DECIMALS
    if numbers is not None and point_is_plain:
        if (np.floor(numbers) < numbers).any():
            roles.setdefault(".", _DECIMALS)
        return numbers, {}
    texts = {
        code: text.translate(_TYPOGRAPHY)
        for code, text in enumerate(texts_of(values))
        if text is not None
    }
    marked = {code: text for code, text in texts.items() if "," in text or "." in text}
    _learn_roles(list(marked.values()), roles)
    numbers, problems = np.full(len(values), math.nan), {}
    for code, text in texts.items():
        try:
            plain = _plainly(text, roles, block.decimal_comma) if code in marked else text
        except ValueError as error:
            problems[code] = str(error)
            continue
        try:
            numbers[code] = float(plain.replace("_", "?"))
        except ValueError:
            problems[code] = f"{shown(text)} is not a number: write it as 1250 or 1.25"
    return numbers, problems
