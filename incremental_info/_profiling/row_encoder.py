"""The encoder, for those who keep rows of codes. Their cost follows the values that they have."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from incremental_info._core.base.counting import number_words
from incremental_info._core.selection import codes as core
from incremental_info._core.selection.codes import NEVER_COUNTED, SLOT_SHIFT
from incremental_info._core.selection.features import TARGET, FeatureCounts
from incremental_info._core.selection.sources import Frame
from incremental_info._data.columns import Column, relabelled
from incremental_info._data.embeddings import LONG_EMBEDDING, SHORTEST_EMBEDDING
from incremental_info._data.frames import MOST_FEATURES, Elements
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.types import Array, Floats, Integers, State
from incremental_info._data.vectors import Vectors
from incremental_info._profiling.binner import Binner
from incremental_info._profiling.dates import LABELS_TRIED, labels_are_times
from incremental_info._profiling.encoder import FEATURE_BINS, BinningRules, Encoder

Columns = Mapping[str, MixedColumn]

# Stands for the latest row: every feature that has begun to count does so by then.
ANY_ROW = NEVER_COUNTED - 1
# A feature with no more values than this keeps their codes for good.
FEW_VALUES_KEPT = 1000
# There is room for more than can be among the first, as rare words take slots while they wait.
_MOST_SLOTS, _FEW_SLOTS = 1 << (32 - SLOT_SHIFT), MOST_FEATURES // 2
_PAST = ("has_varied", "rows_ever", "first_row", "counted_from")


def _elements(columns: Columns) -> dict[str, Elements]:
    return {name: Elements.of(name, x.vectors) for name, x in columns.items() if x.vectors}


def _single_columns(columns: Columns, elements: Mapping[str, Elements]) -> dict[Any, MixedColumn]:
    """An element may come as a column in some rows, as when a list holds text, and in its list in
    others. The column then gets all its values."""
    found = {name: each for name, each in columns.items() if name not in elements}
    for vectors, names in elements.values():
        for key, name in enumerate(names):
            if own := found.get(str(name)):
                numbers = np.where(own.has_value(), own.numbers, vectors.element(key))
                found[str(name)] = own._replace(numbers=numbers)
    return found


class RowEncoder(Encoder):
    """A feature is known by its slot. Bins never change once they are set, as that would look
    like a change in the model."""

    def __init__(self, kinds: Mapping[Any, str]) -> None:
        super().__init__(False, 0, None, BinningRules(FEATURE_BINS, kinds, True, may_rebin=False))
        self.kinds, self.is_fitted = kinds, False
        # The features of the first rows that are no ids or times. They have the first slots.
        self.first: dict[Hashable, None] = {}
        # The spellings of true and false in each feature that has them.
        self._aliases: dict[Hashable, dict[str, Hashable]] = {}
        # The slots of the elements of each column of lists.
        self._vectors: dict[str, list[int]] = {}
        # By slot: the row from which each feature counts.
        self.counted_from = np.empty(0, np.int64)

    def _new_counts(self, binnings: dict[Hashable, Any]) -> FeatureCounts:
        counts = super()._new_counts(binnings)
        # Only the caller knows which features its rows still have: see `forget_features`.
        counts._most_values, counts._sweep_at = core.MOST_VALUES, 2 * _MOST_SLOTS
        return counts

    def fit(self, columns: Columns, fewest_values: int) -> None:
        """Set the bins of the features that have this many values."""
        single = _single_columns(columns, elements := _elements(columns))
        each: dict[Hashable, MixedColumn] = {}
        for name in columns:
            each.update(elements[name].columns() if name in elements else [(name, single[name])])
        self.counts, self.is_fitted = self._counts_for((each | single).items(), fewest_values), True
        usable = [name for name, found in self.types.items() if not found.objection]
        self.first = dict.fromkeys(usable[:MOST_FEATURES])
        self._aliases = {x: y.binner.aliases for x, y in self.types.items() if y.binner.aliases}
        self._welcome([*self.first], elements)

    def _welcome(self, names: list[Hashable], elements: Mapping[str, Elements]) -> None:
        """Past the limit, further features are passed over."""
        known = self.counts._by_name
        if new := dict.fromkeys(names[: _MOST_SLOTS - len(known)]):
            self.counts._welcome(new)
            for column, (vectors, keys) in elements.items():
                if not vectors.keys:
                    slots = [known[name].slot for name in keys if name in new]
                    self._vectors[column] = self._vectors.get(column, []) + slots

    def _new_names(self, columns: Columns, elements: Mapping[str, Elements]) -> list[Hashable]:
        """In the order of their first values, so that slots do not depend on the batches."""
        known, found = self.counts._by_name, list[tuple[tuple[int, str, int], Hashable]]()

        def is_new(name: Hashable) -> bool:
            return name not in known and name not in self.left_out

        for name, values in columns.items():
            if name in elements:
                firsts = elements[name].first_values(is_new)
                found += [((row, name, place), each) for row, place, each in firsts]
            elif is_new(name) and (has_value := values.has_value()).any():
                found.append(((int(has_value.argmax()), name, 0), name))
        return [name for _, name in sorted(found, key=lambda each: each[0])]

    def _source(self, name: str, values: MixedColumn) -> Any:
        spelling = Binner(aliases=self._aliases.get(name, {}))
        if self.counts._binnings[name] is None:
            return spelling.column(values)
        if values.codes is None or not len((found := values.others())[0]):
            return values.numbers
        others, codes = spelling.spelled_alike(found[1]), np.zeros(values.length, np.int64)
        codes[found[0]] = others.codes
        return [values.numbers, Column(codes, others.labels)]

    def encode(self, columns: Columns, rows: Integers, *, takes_new: bool = True) -> Vectors:
        """The codes of the rows with these numbers. Costs O(their values)."""
        counts, elements = self.counts, _elements(columns)
        self._welcome(self._new_names(columns, elements) if takes_new else [], elements)
        sources: dict[Hashable, Any] = {
            name: self._source(name, values)
            for name, values in _single_columns(columns, elements).items()
            if name in counts._by_name
        }
        rules = self.eligibility(self.first.keys() | self.kinds.keys())
        codes = core.encode(counts, Frame(counts, sources, elements.values()), rows, rules)
        self.counted_from = core.counted_from(counts)
        return Vectors(*codes)

    def most_values(self) -> int:
        """The most that one feature has codes for."""
        return max((each.value_count for each in self.counts._by_name.values()), default=0)

    def free_values(self, kept: Array) -> None:
        """Free all but these codes, in each feature that has many values."""
        for each in self.counts._by_name.values():
            if each.value_count > FEW_VALUES_KEPT:
                own = kept[kept >> SLOT_SHIFT == each.slot] - (each.slot << SLOT_SHIFT)
                core.free_values(each, np.bincount(own))

    def may_be_crowded(self, upcoming: Columns) -> bool:
        """Whether the features may be so many, with these rows, that some are to be forgotten."""
        new = sum(x.vectors.width if x.vectors else 1 for x in upcoming.values())
        return len(self.counts._by_name) + new > _FEW_SLOTS

    def forget_features(self, kept: Array, row: int) -> Array:
        """Those that came late, and are too rare or have none of these codes.

        Gives a mask of the slots that are still in use. No row may keep a code of the others.
        """
        counts = self.counts
        is_used = np.bincount(kept >> SLOT_SHIFT, minlength=_MOST_SLOTS) > 0
        is_used[core.too_rare(counts, row)], is_used[: len(self.first)] = False, True
        counts._drop(gone := [x for x in counts._by_name.values() if not is_used[x.slot]][::-1])
        for each in gone:
            each.counted_from = self.counted_from[each.slot] = NEVER_COUNTED
            del counts._binnings[each.name]
        self._vectors = {x: [at for at in y if is_used[at]] for x, y in self._vectors.items()}
        return is_used

    def names(self, slots: Sequence[int] | Array) -> list[Hashable]:
        codes = np.array(slots, np.int64) << SLOT_SHIFT
        return [name for name, _ in core.decode(self.counts, codes)]

    def decoded(self, codes: Array) -> Column:
        """As pairs of a feature's name and a value. A bin is the pair of its ends."""
        numbers, distinct = number_words(codes.astype(np.uint64).ravel())
        return relabelled(numbers, core.decode(self.counts, distinct.view(np.int64)))

    def counted(self, row: int) -> Integers:
        """The slots of the features that count at that row."""
        return np.flatnonzero(self.counted_from <= row)

    def first_counted_rows(self, columns: Sequence[str]) -> list[int]:
        """The row from which each column counts. Not for dicts, whose keys join all the time."""
        known, lists = self.counts._by_name, filter(None, self._vectors.values())
        rows = [known[name].counted_from for name in columns if name in known]
        return rows + [int(self.counted_from[slots].min()) for slots in lists]

    def spread(self, most: int) -> list[tuple[int, int]]:
        """At most this many slots, each after the row from which it is used: from all over the
        first features, and then later ones. So a choice stays as it is when features join."""
        first = len(self.first)
        later = first + np.argsort(self.counted_from[first:], kind="stable")[:most]
        pairs = zip(self.counted_from[later].tolist(), later.tolist(), strict=True)
        early = ((0, slot) for slot in range(0, first, max(1, -(-first // most))))
        return [*early, *(each for each in pairs if each[0] < NEVER_COUNTED)][:most]

    def embeddings(self, row: int, shortest: int = SHORTEST_EMBEDDING) -> dict[str, Integers]:
        """The slots in use at that row, of each column of lists that then has this many."""
        found = {name: np.array(slots, np.int64) for name, slots in self._vectors.items()}
        found = {
            name: slots[(slots < len(self.first)) | (self.counted_from[slots] <= row)]
            for name, slots in found.items()
        }
        return {name: slots for name, slots in found.items() if len(slots) >= shortest}

    def nameless(self, row: int, *, has_text: bool) -> dict[int, str]:
        """The embedding of each slot that is only a dimension, which means nothing to people."""
        found = self.embeddings(row, SHORTEST_EMBEDDING if has_text else LONG_EMBEDDING)
        return {slot: name for name, slots in found.items() for slot in slots.tolist()}

    def outer_bins(self, name: Hashable) -> list[Hashable]:
        """Those of the lowest and the highest finite numbers, if they are cut at quantiles."""
        binning = self.counts._binnings[name]
        edges = (binning and binning.export()[1]) or []
        return [(*edges[:2],), (*edges[-2:],)] if len(edges) == FEATURE_BINS + 1 else []

    def ids_and_times(self) -> list[Hashable]:
        suspects = (x for x in self.counts._by_name.values() if x.counted_from == NEVER_COUNTED)
        names = [
            each.name
            for each in suspects
            if each.like_an_id or each.first_values_pass(labels_are_times, LABELS_TRIED)
        ]
        return [x for x in dict.fromkeys([*self.left_out, *names]) if x not in self.first]

    def cells(
        self, codes: Vectors, owners: Array, slots: Integers, weights: Floats | None = None
    ) -> tuple[Integers, Column, Floats]:
        """How many rows of each owner have each value of these features, or none.

        Gives the owner, the value and the count of each cell, in O(codes + owners x features).
        """
        (place_of := np.full(len(self.counted_from), -1))[slots] = np.arange(len(slots))
        is_kept, sizes = place_of[codes.values >> SLOT_SHIFT] >= 0, np.bincount(owners, weights)
        keys = owners.astype(np.int64).repeat(codes.lengths) << 32 | codes.values
        numbers, cells = number_words(keys[is_kept].view(np.uint64))
        (own, values), counts = (
            np.divmod(cells.view(np.int64), 2**32),
            np.bincount(
                numbers, None if weights is None else weights.repeat(codes.lengths)[is_kept]
            ),
        )
        missing = np.tile(sizes[:, None], len(slots))
        np.subtract.at(missing, (own, place_of[values >> SLOT_SHIFT]), counts)
        lacking, places = np.nonzero(missing > 0)
        return (
            np.append(own, lacking),
            self.decoded(np.append(values, slots[places] << SLOT_SHIFT)),
            np.append(counts, missing[lacking, places]).astype(float),
        )

    def _state(self) -> State:
        features = {TARGET: self.counts._target, **self.counts._by_name}
        return self.export() | {
            "kinds": dict(self.kinds),
            "first": [*self.first] if self.is_fitted else None,
            "aliases": self._aliases,
            "vectors": self._vectors,
            "past": {name: [getattr(x, y) for y in _PAST] for name, x in features.items()},
        }

    @classmethod
    def _from_state(cls, state: State) -> Self:
        (self := cls(state["kinds"])).restore(state)
        self.is_fitted, self.first = state["first"] is not None, dict.fromkeys(state["first"] or ())
        self._aliases = dict(state["aliases"])
        self._vectors = {name: [*slots] for name, slots in state["vectors"].items()}
        for each in (self.counts._target, *self.counts._by_name.values()):
            for name, value in zip(_PAST, state["past"][each.name], strict=True):
                setattr(each, name, value)
        self.counted_from = core.counted_from(self.counts)
        return self
