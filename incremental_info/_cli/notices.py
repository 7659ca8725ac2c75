"""What a user would want to know about their labels before trusting a score."""

import unicodedata
from collections.abc import Hashable, Iterable
from contextlib import suppress
from datetime import datetime
from decimal import Decimal, InvalidOperation

from incremental_info._cli.output import notice
from incremental_info._reading.blocks import listed, plain_name, shown
from incremental_info._tables import Contingency

_MOST_LABELS_WATCHED = 50_000
_MOST_NOTICES = 5
_MUCH_BY_CHANCE = 0.2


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

    def __init__(self, column: str) -> None:
        self._column = column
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
                notice(f"column {shown(self._column)} holds its own name: is a header repeated?")
            first = self._spellings.setdefault(_meaning(str(label)), str(label))
            if first != label:
                self._notices += 1
                notice(
                    f"in column {shown(self._column)}, {listed([first, str(label)])} are counted "
                    "as different labels; spell them alike if they are one"
                )


def notice_text_among_numbers(column: str, texts: Iterable[Hashable]) -> None:
    notice(f"column {shown(column)} holds numbers, but {listed(map(str, texts), 3)} count as text")


def notice_chance(table: Contingency) -> None:
    """Say so if there are so many labels that unrelated ones would get a high NMI."""
    classes, clusters = table._shape()
    if min(classes, clusters) < 2 or not table.total:
        return
    entropies = table.scores(["entropy_true", "entropy_pred"]).values()
    if table._is_whole():
        by_chance = table.score("expected_mutual_info")
    else:
        by_chance = min((classes - 1) * (clusters - 1) / (2 * table.total), *entropies)
    if by_chance > _MUCH_BY_CHANCE * sum(entropies) / 2:
        notice(
            f"with {classes:,} classes and {clusters:,} clusters in a total of {table.total:,.0f}, "
            f"chance alone gives an NMI near {2 * by_chance / sum(entropies):.2f}; "
            "AMI (--measures ami) corrects for that"
        )
