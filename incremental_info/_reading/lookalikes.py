"""Labels that are counted apart, though whoever wrote them probably meant one."""

import unicodedata
from collections.abc import Hashable, Iterable
from contextlib import suppress
from datetime import datetime
from decimal import Decimal, InvalidOperation

from incremental_info._reading.blocks import Notice, listed, plain_name, shown

_MOST_LABELS_WATCHED = 50_000
_MOST_NOTICES = 5


def _meaning(label: str) -> Hashable:
    text = unicodedata.normalize("NFKC", label).casefold().removesuffix(".")
    try:
        number = Decimal(text)
    except InvalidOperation:
        with suppress(ValueError):
            return datetime.fromisoformat(text.upper())
        return text
    return number if number.is_finite() else text


class Lookalikes:
    """Names the labels of a column that differ only in case, or in how they are spelled."""

    def __init__(self, column: str, notice: Notice) -> None:
        self._column, self._notice = column, notice
        self._labels: set[Hashable] = {None}
        self._spellings: dict[Hashable, str] = {}
        self._notices = 0

    def see(self, labels: Iterable[Hashable]) -> None:
        for label in labels:
            if len(self._labels) > _MOST_LABELS_WATCHED or self._notices == _MOST_NOTICES:
                return
            if label in self._labels:
                continue
            self._labels.add(label)
            if not str(label).isdigit() and plain_name(str(label)) == plain_name(self._column):
                self._notice(
                    f"column {shown(self._column)} holds its own name: is a header repeated?"
                )
            first = self._spellings.setdefault(_meaning(str(label)), str(label))
            if first != label:
                self._notices += 1
                self._notice(
                    f"in column {shown(self._column)}, {listed([first, str(label)])} are counted "
                    "as different labels; spell them alike if they are one"
                )
