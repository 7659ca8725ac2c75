"""The one profiler: whether a column holds numbers, labels or neither, and how to bin it."""

import re
from collections import Counter
from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from incremental_info._bins import LARGEST, quantile_edges
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.types import Floats, Integers
from incremental_info._data.vectors import Vectors
from incremental_info._profiling.binner import (
    Binner,
    as_level,
    boolean_aliases,
    has_float32_fraction,
)
from incremental_info._profiling.dates import labels_are_times, numbers_are_times

KINDS = ("labels", "numbers")
BINS = 10
# A column with no more numbers than this holds codes or grades: each gets a bin.
FEW_VALUES = 20
# So does a target, with this many whole numbers.
FEW_CLASSES = 100
MOST_LABELS = 100_000
AN_ID = "it hardly repeats a value, like an id"
RARE_LABELS = "its labels hardly repeat, like an id's"
A_ROW_NUMBER = "it counts up, like an id or a row number"
A_TIME = "it holds dates or times"

_SAMPLE_SIZE = 200_000
_PROTOTYPES = 36
_NAME_OF_AN_ID = re.compile(r"(\b|_)(?i:id)$|[a-z]I[dD]$")


def checked_kinds(kinds: object) -> dict[Hashable, str]:
    if not (kinds is None or isinstance(kinds, Mapping)):
        raise TypeError(f"kinds must be a mapping such as {{'zip': 'labels'}}, not {kinds!r}")
    for name, kind in (kinds or {}).items():
        if not (isinstance(kind, str) and kind in KINDS):
            raise ValueError(f"the kind of {name!r} must be 'labels' or 'numbers', not {kind!r}")
    return dict(kinds or {})


class ColumnType(NamedTuple):
    """How to bin a column, or why it should be left out."""

    binner: Binner
    # Why the column is neither numbers nor labels, if so. The binner serves if it is named.
    objection: str | None = None
    # Whether it holds whole numbers, each of which has a bin; or which share bins.
    has_codes: bool = False
    has_binned_integers: bool = False

    @property
    def is_hopeless(self) -> bool:
        """Whether more rows could not lift the objection, as they might for rare labels."""
        return self.objection not in (None, RARE_LABELS)


def _merged_levels(numbers: Floats) -> tuple[Floats, Integers, Floats]:
    """The distinct numbers and their counts; and those of them that are levels with a fraction."""
    values, counts = np.unique(numbers, return_counts=True)
    recurring = values[counts > 1]
    if not len(recurring) or not len(recurring := recurring[has_float32_fraction(recurring)]):
        return values, counts, recurring
    keys, firsts = np.unique(recurring.astype(np.float32), return_index=True)
    # Spelling a level out is slow, and matters only where it may name a bin.
    levels = np.array([*map(as_level, keys)]) if len(keys) <= 1000 else recurring[firsts]
    singles, merged = values.clip(-1e38, 1e38).astype(np.float32), values.copy()
    starts, ends = (singles.searchsorted(keys, side) for side in ("left", "right"))
    merged[starts] = levels
    for at in np.flatnonzero(ends - starts > 1).tolist():
        merged[starts[at] : ends[at]] = levels[at]
    if (merged[1:] > merged[:-1]).all():
        return merged, counts, levels
    values, which = np.unique(merged, return_inverse=True)
    return values, np.bincount(which, counts).astype(np.int64), levels


class Survey:
    """Sees a column part by part, in bounded memory. How it is cut does not matter."""

    def __init__(self, name: Hashable) -> None:
        self._name = name
        self._random: np.random.Generator | None = None
        # A uniform sample of the numbers: those with the lowest draws.
        self._parts: list[Floats] = []
        self._draws = np.empty(0)
        self._labels: dict[Hashable, None] = {}
        self.numbers = self.texts = self._rises = self._falls = 0
        self._last = -np.inf
        # For a column of vectors: some at random, by their draws.
        self._vectors: dict[int, Floats] = {}
        # Of the whole file, with or without a value, if whoever read it has said.
        self.rows: int | None = None

    def _see_vectors(self, vectors: Vectors) -> None:
        places = np.flatnonzero(vectors.lengths)
        draws = (self.texts + 1 + np.arange(len(places))) * 2654435761 % 2**32
        for at in np.argsort(draws)[:_PROTOTYPES].tolist():
            vector = vectors.take(places[at : at + 1]).values
            self._vectors[int(draws[at])] = np.nan_to_num(vector.astype(np.float64))
        self._vectors = dict(sorted(self._vectors.items(), key=lambda x: x[0])[:_PROTOTYPES])
        self.texts += len(places)

    def _prototypes(self) -> Floats:
        ((width, _),) = Counter(map(len, self._vectors.values())).most_common(1)
        return np.unique([each for each in self._vectors.values() if len(each) == width], axis=0)

    def see(self, column: MixedColumn) -> None:
        if column.vectors:
            self._see_vectors(column.vectors)
            return
        places, others = column.others()
        if len(places):
            missing = others.missing()
            self.texts += len(places) - (0 if missing is None else int(missing.sum()))
            if len(self._labels) <= MOST_LABELS:
                in_order = others.codes[np.sort(np.unique(others.codes, return_index=True)[1])]
                self._labels |= dict.fromkeys(others._replace(codes=in_order).listed())
                self._labels.pop(None, None)
        if len(
            numbers := np.delete(column.numbers, places) if len(places) else column.numbers.copy()
        ):
            before = np.append(self._last, numbers[:-1])
            self._rises += int((numbers > before).sum())
            self._falls += int((numbers < before).sum())
            self._last, self.numbers = numbers[-1], self.numbers + len(numbers)
            self._parts.append(numbers)
            if sum(map(len, self._parts)) > 2 * _SAMPLE_SIZE:
                self.sample()

    def sample(self) -> Floats:
        parts = self._parts
        numbers = parts[0] if len(parts) == 1 else np.concatenate([np.empty(0), *parts])
        if len(numbers) > _SAMPLE_SIZE:
            self._random = self._random or np.random.default_rng(0)
            draws = np.append(self._draws, self._random.random(len(numbers) - len(self._draws)))
            kept = np.argpartition(draws, _SAMPLE_SIZE)[:_SAMPLE_SIZE]
            numbers, self._draws = numbers[kept], draws[kept]
        self._parts = [numbers]
        return numbers

    def _objection_to_labels(self) -> str | None:
        if labels_are_times(self._labels):
            return A_TIME
        distinct = len(self._labels) + len(np.unique(self.sample()))
        is_unique = distinct > max(FEW_VALUES, 0.9 * (self.texts + self.numbers))
        return AN_ID if distinct > MOST_LABELS else RARE_LABELS if is_unique else None

    def _objection_to_numbers(self, values: Floats, sampled: int, is_whole: bool) -> str | None:
        if numbers_are_times(self._name, values, 100 * self._falls <= self.numbers):
            return A_TIME
        if not is_whole or len(values) <= FEW_VALUES:
            return None
        is_named_so, reach = _NAME_OF_AN_ID.search(str(self._name)), values[-1] - values[0]
        # In a file that is sorted by a measurement, that rises too, but by large steps.
        is_close = reach <= max(100 * self.numbers, values[0])
        if self._rises == self.numbers and (is_close or is_named_so):
            return A_ROW_NUMBER
        fills_its_range = len(values) == sampled and reach < 2 * self.numbers
        return AN_ID if fills_its_range or (is_named_so and 2 * len(values) > sampled) else None

    def column_type(
        self, n_bins: int, kind: str | None = None, most_codes: int = FEW_VALUES
    ) -> ColumnType:
        """`kind` is the user's word on it. `most_codes` is how many whole numbers are codes."""
        if self._vectors:
            return ColumnType(Binner(prototypes=self._prototypes()))
        as_labels = Binner(aliases=boolean_aliases(self._labels))
        if kind == "labels":
            return ColumnType(as_labels)
        if kind is None and self.texts and self.texts >= self.numbers:
            return ColumnType(as_labels, self._objection_to_labels())
        sample = self.sample()
        values, counts, levels = _merged_levels(sample[np.isfinite(sample)].clip(-LARGEST, LARGEST))
        if not len(values):
            return ColumnType(Binner.cutting_at(values, values, {}))
        is_whole = bool((np.floor(values) == values).all())
        objection = self._objection_to_numbers(values, len(sample), is_whole)
        most = n_bins if kind else most_codes if is_whole else FEW_VALUES
        # Twenty rows of any measurement have few values, but these do not recur.
        recur = 2 * len(values) <= len(sample) or len(values) <= n_bins
        if len(values) > most or not (recur or (is_whole and np.ptp(values) < most)):
            edges = quantile_edges(values, counts, n_bins)
            binned_integers = is_whole and kind is None and len(values) > most
            return ColumnType(
                Binner.cutting_at(edges, levels, {}), objection, False, binned_integers
            )
        if np.abs(values).max() >= 2**53:
            # Codes this long may differ only in digits that a float lacks.
            return ColumnType(as_labels, objection)
        edges = np.union1d(values, np.nextafter(values, np.inf))
        is_flag = {*values.tolist()} <= {0, 1}
        aliases = boolean_aliases(["0", "1"]) if is_flag else {}
        levels = values[has_float32_fraction(values)]
        return ColumnType(Binner.cutting_at(edges, levels, aliases), objection, is_whole)


def binned_integers_notice(names: str, remedy: str) -> str:
    return f"the whole numbers in {names} were binned; if they are codes, {remedy}"
