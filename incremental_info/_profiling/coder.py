"""Turns a model's features into small codes once, for all who judge clusters by them."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, field

from incremental_info._core.base.counting import bin_vectors, in_order_of_appearance, number_bins
from incremental_info._data.columns import Column, places_by_label
from incremental_info._data.embeddings import LONG_EMBEDDING, SHORTEST_EMBEDDING
from incremental_info._data.frames import MOST_FEATURES, element_name
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.types import Array, Integers, State
from incremental_info._data.vectors import Vectors
from incremental_info._profiling.binner import Binner
from incremental_info._profiling.binning import FEATURE_BINS, BinningRules
from incremental_info._profiling.survey import RARE_LABELS

# The rows that set the bins. A feature that has few values in them goes on to collect as many.
FIRST_ROWS = BinningRules(FEATURE_BINS, {}).warm_up_rows
# It collects for this many rows at most, and is forgotten if it then has fewer values than this.
_LONGEST_WAIT, _FEWEST_VALUES = 1000, 5
# Fewer numbers than this say nothing of their quantiles, so only their presence counts.
_FEWEST_FOR_BINS = 20
# A label keeps its code until this many others have been seen since. That is more than a batch
# brings, so the codes of a batch's rows always mean what they did.
MOST_ROWS_AT_A_TIME, _MOST_LABELS = 1 << 14, 1 << 15
# Labels that hardly repeated at first are no ids once this many of a hundred are repeats.
_REPEATS_OF_A_HUNDRED = 10
_NEVER = 2**62


def binner_of(name: Hashable, values: MixedColumn, rules: BinningRules) -> Binner | None:
    """None for ids and times."""
    found = rules.column_type(name, values)
    return None if found.objection and name not in rules.kinds else found.binner


def values_of_bins(binner: Binner) -> list[Hashable]:
    """The pair of each bin's ends."""
    return (
        [] if binner.edges is None else [*pairwise([-math.inf, *binner.edges.tolist(), math.inf])]
    )


class Feature:
    """Code 0 stands for a missing value. The bins come next, and then labels as they appear."""

    def __init__(self, name: str, binner: Binner, since: int, vector: str | None) -> None:
        """`since` is the first row that it has, or 0. `vector` names the one that it is part of."""
        self.name, self._binner, self.since, self.vector = name, binner, since, vector
        self.values: list[Hashable] = [None, *values_of_bins(binner)]
        # The least recently seen label comes first.
        self._code_of: dict[Hashable, int] = {}
        # The first row at which it had a second value; and until then, its only code.
        self.varied_at, self._only_code = _NEVER, 0 if since else None
        # While it may be an id: for each of its latest values, whether that was a repeat.
        self.repeats: list[bool] | None = None

    @property
    def edges(self) -> Array | None:
        return self._binner.edges

    def _codes_of_labels(self, column: Column) -> Array:
        if len(column.codes) > MOST_ROWS_AT_A_TIME:
            parts = slice(MOST_ROWS_AT_A_TIME), slice(MOST_ROWS_AT_A_TIME, None)
            return np.concatenate([self._codes_of_labels(column.take(part)) for part in parts])
        codes, labels = np.ascontiguousarray(column.codes[::-1], np.int64), column.labels
        own, known = np.zeros(len(labels), np.uint16), self._code_of
        by_last_use = in_order_of_appearance(codes, len(labels))[::-1].tolist()
        used = [code for code in by_last_use if labels[code] is not None]
        old = {labels[code]: known.pop(labels[code]) for code in used if labels[code] in known}
        surplus = len(known) + len(used) - _MOST_LABELS
        freed = [known.pop(label) for label in list(islice(known, max(0, surplus)))]
        for code in used:
            if (label := labels[code]) not in old:
                self.values += [] if freed else [label]
                old[label] = freed.pop() if freed else len(self.values) - 1
                self.values[old[label]] = label
            own[code] = known[label] = old[label]
        return own[column.codes]

    def _note_repeats(self, column: Column, rows: Integers) -> None:
        assert self.repeats is not None
        is_repeat = np.ones(len(rows), bool)
        used, firsts = np.unique(column.codes, return_index=True)
        is_repeat[firsts] = [column.labels[code] in self._code_of for code in used.tolist()]
        present = (
            np.flatnonzero(~missing) if (missing := column.missing()) is not None else slice(None)
        )
        flags = np.append(np.array(self.repeats, bool), is_repeat[present])
        whole = len(flags) // 100 * 100
        if (are_enough := flags[:whole].reshape(-1, 100).sum(1) >= _REPEATS_OF_A_HUNDRED).any():
            place = 100 * (int(are_enough.argmax()) + 1) - 1 - len(self.repeats)
            self.varied_at, self.repeats = int(rows[present][place]), None
        else:
            self.repeats = flags[whole:].tolist()

    def note_variation(self, codes: Array, rows: Integers) -> None:
        if self.varied_at == _NEVER and self.repeats is None and len(codes):
            self._only_code = int(codes[0]) if self._only_code is None else self._only_code
            if (differs := codes != self._only_code).any():
                self.varied_at = int(rows[differs.argmax()])

    def codes(self, values: MixedColumn, rows: Integers) -> Array:
        if (edges := self._binner.edges) is None:
            column = self._binner.column(values)
            if self.repeats is not None:
                self._note_repeats(column, rows)
            codes = self._codes_of_labels(column)
        else:
            codes = number_bins(np.ascontiguousarray(values.numbers), edges) + 1
            places, others = values.others()
            if len(places):
                codes[places] = self._codes_of_labels(self._binner.spelled_alike(others))
        self.note_variation(codes, rows)
        return codes

    @property
    def outer_bins(self) -> tuple[int, ...]:
        """The codes of the lowest and the highest finite numbers, if those are cut at quantiles."""
        edges = self._binner.edges
        return (2, len(edges)) if edges is not None and len(edges) == FEATURE_BINS + 1 else ()

    def texts_among_numbers(self) -> list[Hashable]:
        return [] if self._binner.edges is None else [*self._code_of]

    def _state(self) -> State:
        return {
            "name": self.name,
            "binner": self._binner.to_state(),
            "since": self.since,
            "vector": self.vector,
            "labels": [*self._code_of.items()],
            "only_code": self._only_code,
            "varied_at": self.varied_at,
            "repeats": self.repeats,
        }

    @classmethod
    def _from_state(cls, state: State) -> "Feature":
        binner = Binner.from_state(state["binner"])
        feature = cls(state["name"], binner, int(state["since"]), state["vector"])
        feature._code_of = dict(state["labels"])
        feature.values += sorted(feature._code_of, key=feature._code_of.__getitem__)
        feature.varied_at, feature._only_code = int(state["varied_at"]), state["only_code"]
        feature.repeats = None if state["repeats"] is None else list(state["repeats"])
        return feature


class _Present(NamedTuple):
    """The values that a feature has in a batch, and their places there."""

    name: str
    vector: str | None
    places: Integers
    values: MixedColumn


class _Waiting(Struct):
    first_row: int
    vector: str | None
    # A saved column.
    values: Any


class Coder(Struct, dict=True):
    """Its first batch sets the bins."""

    kinds: dict[str, str]
    # In the order in which they got their bins.
    features: list[Feature] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    # The features that have too few values for bins.
    waiting: dict[str, _Waiting] = field(default_factory=dict)
    has_begun: bool = False

    def __post_init__(self) -> None:
        self._places = {each.name: place for place, each in enumerate(self.features)}
        self._edges = np.empty((0, 0))

    def _unknown(self, columns: Mapping[str, MixedColumn]) -> Iterator[_Present]:
        known = self._places.keys() | self.left_out
        for name, column in columns.items():
            if (vectors := column.vectors) is None:
                if name not in known and len(places := np.flatnonzero(column.has_value())):
                    yield _Present(name, None, places, column.take(places))
                continue
            names = [element_name(name, key) for key in _keys_of(vectors)]
            if (is_new := np.array([each not in known for each in names], bool)).any():
                keys, rows = vectors.key_column().codes, vectors.rows
                new = np.flatnonzero(is_new[keys] & ~np.isnan(vectors.values))
                for own, at in places_by_label(Column(keys[new], names)).items():
                    values = MixedColumn(vectors.values[new[at]].astype(np.float64))
                    yield _Present(str(own), None if vectors.keys else name, rows[new[at]], values)

    def _collect(self, new: _Present, rows: Integers) -> tuple[int, MixedColumn] | None:
        """Once it has values enough: the place of its first row, and the values for its bins."""
        name, vector, places, values = new
        while name in self.waiting or len(places):
            earlier = self.waiting.pop(name, None)
            first_row = earlier.first_row if earlier else int(rows[places[0]])
            held = [MixedColumn._from_state(earlier.values)] if earlier else []
            deadline = int(rows.searchsorted(first_row + _LONGEST_WAIT))
            count = min(
                FIRST_ROWS - sum(x.length for x in held), int(places.searchsorted(deadline))
            )
            sample = MixedColumn.chained([*held, values.take(slice(count))])
            if sample.length == FIRST_ROWS:
                return int(places[count - 1]), sample
            if deadline == len(rows):
                self.waiting[name] = _Waiting(first_row, vector, sample._state())
                break
            if sample.length >= _FEWEST_VALUES:
                return deadline, sample
            places, values = places[count:], values.take(slice(count, None))
        return None

    def _add(self, name: str, vector: str | None, sample: MixedColumn, since: int) -> None:
        found = BinningRules(FEATURE_BINS, self.kinds).column_type(name, sample)  # type: ignore[arg-type]
        if found.is_hopeless and name not in self.kinds:
            self.left_out.append(name)
            return
        binner = found.binner
        if binner.edges is not None and since and sample.length < _FEWEST_FOR_BINS:
            binner = binner if found.has_codes else Binner.cutting_at(np.empty(0), np.empty(0), {})
        self._places[name] = len(self.features)
        self.features.append(feature := Feature(name, binner, since, vector))
        feature.repeats = [] if found.objection == RARE_LABELS and name not in self.kinds else None

    def _welcome(self, columns: Mapping[str, MixedColumn], rows: Integers) -> None:
        """Past the limit, further features are passed over."""
        new, ready = {each.name: each for each in self._unknown(columns)}, []
        for name, waiting in self.waiting.items():
            if name not in new and waiting.first_row + _LONGEST_WAIT <= rows[-1]:
                new[name] = _Present(name, waiting.vector, rows[:0], MixedColumn(np.empty(0)))
        for each in new.values():
            if not self.has_begun and len(each.places) >= min(FIRST_ROWS, len(rows)) // 4:
                ready.append((0, "", each, each.values))
            elif found := self._collect(each, rows):
                ready.append((int(rows[found[0]]), each.name, each, found[1]))
        for since, _, each, sample in sorted(ready, key=lambda each: each[:2]):
            if len(self.features) + len(self.left_out) < MOST_FEATURES:
                self._add(each.name, each.vector, sample, since)
        self.has_begun = True

    def _edge_table(self) -> Array:
        """A row for each feature: how many edges it has, and then those."""
        if len(self._edges) < len(self.features):
            edges = [() if each.edges is None else each.edges for each in self.features]
            self._edges = np.zeros((len(edges), 1 + max(map(len, edges))))
            for row, own in zip(self._edges, edges, strict=True):
                row[: 1 + len(own)] = len(own), *own
        return self._edges

    def codes(self, columns: Mapping[str, MixedColumn], rows: Integers) -> Array:
        """By row and feature. `rows` are the rows' numbers."""
        if len(rows):
            self._welcome(columns, rows)
        return self.known_codes(columns, rows)

    def known_codes(self, columns: Mapping[str, MixedColumn], rows: Integers) -> Array:
        """The same, but no feature joins."""
        codes, columns = np.zeros((len(rows), len(self.features)), np.uint16), dict(columns)
        for name, vectors in [(x, y.vectors) for x, y in columns.items() if y.vectors]:
            names = [element_name(name, key) for key in _keys_of(vectors)]
            places = np.array([self._places.get(each, -1) for each in names], np.int64)
            keys = vectors.keys and np.ascontiguousarray(vectors.keys.codes, np.int64)
            bin_vectors(vectors.offsets, vectors.values, keys, places, self._edge_table(), codes)
            for key in np.flatnonzero(places >= 0).tolist() if self.kinds else ():
                if self.features[places[key]].edges is None:
                    columns[names[key]] = MixedColumn(vectors.element(key))
            del columns[name]
        first_row = int(rows[0]) if len(rows) else _NEVER
        for place, feature in enumerate(self.features):
            start = int(rows.searchsorted(feature.since)) if feature.since > first_row else 0
            if start:
                codes[:start, place] = 0
            if (values := columns.get(feature.name)) is not None:
                codes[start:, place] = feature.codes(values.take(slice(start, None)), rows[start:])
            elif feature.varied_at == _NEVER:
                feature.note_variation(codes[start:, place], rows[start:])
        return codes

    def varied(self, row: int = _NEVER - 1) -> list[str]:
        """The features that had had two values by that row."""
        return [each.name for each in self.features if each.varied_at <= row]

    def ids_and_times(self) -> list[str]:
        return [*self.left_out, *(x.name for x in self.features if x.repeats is not None)]


def _keys_of(vectors: Vectors) -> Sequence[Any]:
    return vectors.keys.labels if vectors.keys else range(vectors.lengths.max(initial=0))


def embeddings_among(features: Sequence[Feature], shortest: int) -> dict[str, list[int]]:
    """For each vector with so many dimensions, their places."""
    places: dict[str, list[int]] = {}
    for place, each in enumerate(features):
        if each.vector:
            places.setdefault(each.vector, []).append(place)
    return {name: own for name, own in places.items() if len(own) >= shortest}


def describable(features: Sequence[Feature], *, has_text: bool) -> list[int]:
    """The places of all but the dimensions of embeddings, which mean nothing to people."""
    embeddings = embeddings_among(features, SHORTEST_EMBEDDING if has_text else LONG_EMBEDDING)
    return [place for place, each in enumerate(features) if each.vector not in embeddings]


def stacked(codes: Array, features: Sequence[Feature]) -> Column:
    """Each row's features in turn, as pairs of a name and a value."""
    starts = np.cumsum([0, *(len(each.values) for each in features)])
    keys = (codes + starts[:-1]).ravel()
    is_used = np.bincount(keys, minlength=starts[-1]) > 0
    owners = starts.searchsorted(used := np.flatnonzero(is_used), "right") - 1
    pairs = zip(owners.tolist(), (used - starts[owners]).tolist(), strict=True)
    labels = [(features[owner].name, features[owner].values[code]) for owner, code in pairs]
    return Column((is_used.cumsum() - 1)[keys], labels)
