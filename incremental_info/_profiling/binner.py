"""Gives readable labels to a column's values, by a rule fixed on a reference."""

import math
import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Self

import numpy as np

from incremental_info._core.base.counting import number_bins
from incremental_info._data.columns import Column, relabelled
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.types import Array, Floats, State

_LARGEST = float(np.finfo(np.float64).max)
# Below this, float32 can tell a number that is not whole from its whole neighbours.
_FLOAT32_FRACTIONS = 2.0**22
_TRUTH = {"false": False, "true": True}
# These are booleans only in a column that holds nothing else.
_SHORT_TRUTH = {
    **dict.fromkeys(["f", "no", "n", "0", "0.0"], False),
    **dict.fromkeys(["t", "yes", "y", "1", "1.0"], True),
}
_NUMBER = r"(-?[\d.]+(?:e[-+]\d+)?)"
_BINS_IN_WORDS = {
    f">= {_NUMBER}": "{} or more",
    f"> {_NUMBER}": "above {}",
    f"<= {_NUMBER}": "{} or less",
    f"< {_NUMBER}": "below {}",
    rf"[\[(]{_NUMBER}, {_NUMBER}[)\]]": "between {} and {}",
}


def _written(number: float) -> str:
    return repr(number + 0.0).removesuffix(".0")


def bin_names(edges: Iterable[float]) -> list[str]:
    """Saved references count these names, so they must stay as they are."""
    if not (edges := list(edges)):
        return ["(any number)"]
    # An edge just past a round value is shown as that value, with the bracket turned.
    below = [math.nextafter(edge, -math.inf) for edge in edges]
    exact = set(below) & set(edges)
    ends = [
        (value, True)
        if value in exact or (edge and float(f"{value:.6g}") == value)
        else (edge, False)
        for edge, value in zip(edges, below, strict=True)
    ]
    for digits in range(4, 18):
        shown = [
            (_written(value if value in exact else float(f"{value:.{digits}g}")), past)
            for value, past in ends
        ]
        if len(set(shown)) == len(shown):
            break
    inner = [
        low if low == high else f"{'[('[low_past]}{low}, {high}{')]'[high_past]}"
        for (low, low_past), (high, high_past) in pairwise(shown)
    ]
    (first, first_past), (last, last_past) = shown[0], shown[-1]
    return [f"{('<', '<=')[first_past]} {first}", *inner, f"{('>=', '>')[last_past]} {last}"]


def in_plain_words(label: str) -> str:
    """A bin's name, to follow "values are". Any other label stays as it is."""
    for pattern, words in _BINS_IN_WORDS.items():
        if match := re.fullmatch(pattern, label):
            return words.format(*match.groups())
    return "missing" if label == "(missing)" else label


def has_float32_fraction(numbers: Floats) -> Array:
    small = (np.abs(numbers) < _FLOAT32_FRACTIONS) & (np.abs(numbers) > 1e-37)
    singles = np.where(small, numbers, 0).astype(np.float32)
    return singles != np.floor(singles)  # type: ignore[no-any-return]


def as_level(number: float) -> float:
    """The shortest number that float32 cannot tell from this one."""
    return float(str(np.float32(number)))


def _widened(edges: Floats, levels: Floats) -> Floats:
    """An edge at a level moves aside for all that float32 cannot tell from the level."""
    if not len(levels):
        return edges
    singles, edges = levels.astype(np.float32), edges.copy()
    for side, at in ((-np.inf, levels), (np.inf, np.nextafter(levels, np.inf))):
        neighbours = np.nextafter(singles, np.float32(side))
        _, which, places = np.intersect1d(at, edges, return_indices=True)
        edges[places] = (singles.astype(np.float64) + neighbours)[which] / 2
    return np.maximum.accumulate(edges)


def boolean_aliases(labels: Iterable[Hashable]) -> dict[str, Hashable]:
    """Each spelling of true and false, with the one that these labels use first."""
    if not (words := {str(label).casefold(): label for label in reversed(list(labels))}):
        return {}
    truth = _TRUTH | _SHORT_TRUTH
    sides = {truth.get(word) for word in words}
    if None in sides or not (len(sides) == 2 or words.keys() & _TRUTH.keys()):
        truth = _TRUTH
    own = {truth[word]: label for word, label in words.items() if word in truth}
    spelled = {False: "false", True: "true"} | own
    return {word: spelled[side] for word, side in truth.items()} if own else {}


@dataclass(frozen=True, eq=False)
class Binner:
    """With edges, numbers get their bins' names. Other values keep their labels."""

    edges: Floats | None = None
    names: list[str] = field(default_factory=list)
    # Spellings in lower case, and the label that each stands for.
    aliases: dict[str, Hashable] = field(default_factory=dict)
    # Whether a missing value is a label, and whether floats that float32 cannot tell apart are one.
    counts_missing: bool = True
    merges_floats: bool = True
    # For a column of vectors, some of the reference's. Each row is labelled by the nearest.
    prototypes: Floats | None = None

    @classmethod
    def of_predictions(cls, aliases: dict[str, Hashable] | None = None) -> Self:
        return cls(aliases=aliases or {}, counts_missing=False, merges_floats=False)

    @classmethod
    def cutting_at(cls, edges: Floats, levels: Floats, aliases: dict[str, Hashable]) -> Self:
        """`levels` are the numbers with a fraction that recur. Each infinity gets a bin too."""
        names = ["-inf", *bin_names(edges.tolist()), "inf"]
        return cls(np.array([-_LARGEST, *_widened(edges, levels), np.inf]), names, aliases)

    def spelled_alike(self, column: Column) -> Column:
        labels = column.labels
        if self.aliases:
            labels = [self.aliases.get(str(label).casefold(), label) for label in labels]
        floats = {x: x for x in labels if type(x) is float} if self.merges_floats else {}
        if floats:
            numbers = np.array(list(floats))
            floats = {x: as_level(x) for x in numbers[has_float32_fraction(numbers)].tolist()}
            labels = [floats.get(x, x) if type(x) is float else x for x in labels]
        return column if labels is column.labels else relabelled(column.codes, list(labels))

    def _nearest(self, values: MixedColumn, prototypes: Floats) -> Column:
        names = [f"vectors like example {number + 1}" for number in range(len(prototypes))]
        codes = len(names) + values.has_value()
        if values.vectors:
            places, matrix = values.vectors.matrix(prototypes.shape[1])
            closeness = matrix @ prototypes.T - (prototypes**2).sum(1) / 2
            codes[places] = np.where(np.isnan(closeness[:, 0]), len(names), closeness.argmax(1))
        return Column(codes, [*names, None, "values of another length"])

    def column(self, values: MixedColumn) -> Column:
        """Whatever is missing gets the label None."""
        if self.prototypes is not None:
            return self._nearest(values, self.prototypes)
        if self.edges is None:
            return self.spelled_alike(values.labels())
        codes = number_bins(np.ascontiguousarray(values.numbers), self.edges)
        places, others = values.others()
        if not len(places):
            return Column(codes, self.names)
        others = self.spelled_alike(others)
        codes[places] = len(self.names) + others.codes
        return relabelled(codes, [*self.names, *others.labels])

    def to_state(self) -> State:
        return {
            "edges": None if self.edges is None else self.edges.tolist(),
            "names": self.names or None,
            "rules": (self.counts_missing, self.merges_floats),
            "aliases": self.aliases,
            **({} if self.prototypes is None else {"prototypes": self.prototypes.tolist()}),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        if "prototypes" in state:
            return cls(prototypes=np.array(state["prototypes"], np.float64))
        edges, names = state["edges"], state["names"]
        if names is None:
            names = [] if edges is None else bin_names(edges)
        if edges is not None and len(names) != len(edges) + 1:
            raise ValueError("bins and names that do not match")
        edges = None if edges is None else np.array(edges, np.float64)
        rules: list[Any] = [*map(bool, state["rules"])]
        return cls(edges, list(names), dict(state["aliases"]), *rules)
