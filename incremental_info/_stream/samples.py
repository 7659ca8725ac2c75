"""Some rows of a stream, as those who judge its model keep them: with labels, or with features."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np

from incremental_info._core.base.counting import number_objects
from incremental_info._core.detectors.blocks import (
    FEWEST_REPEATS_IN_A_BLOCK,
    LONGEST_BLOCK,
    score_blocks,
)
from incremental_info._core.detectors.slices import pointwise_information
from incremental_info._core.selection.code_scores import amis_of_sets
from incremental_info._core.selection.codes import NEVER_COUNTED, SLOT_SHIFT, as_matrix
from incremental_info._data.columns import (
    Column,
    chained,
    constant,
    joined,
    parts_of_labels,
    places_by_label,
    relabelled,
)
from incremental_info._data.embeddings import SHORTEST_EMBEDDING
from incremental_info._data.types import Array, Floats, Integers, State
from incremental_info._data.vectors import Vectors, offsets_of
from incremental_info._keyed.cube import Cube
from incremental_info._measures.fit import fits, paired, sum_of_own
from incremental_info._profiling.row_encoder import ANY_ROW, RowEncoder
from incremental_info._state.structs import from_state, to_state
from incremental_info._tables import Contingency

# The keys of a sample's labels. Those of a challenger's are in a tuple.
CELL, CLUSTER, VERSION, GROUP = "cell", "cluster", "version", "group"
# Further digits would depend on the order of the versions and the features.
_DIGITS = 12
_FEW_CLUSTERS = 256
# Features have left their bins if this share of this many latest rows is in an outer bin.
_MOST_ROWS, _ROWS_FOR_AN_EXCUSE = 0.6, 300
_MOST_FEATURES_FOR_PMI = 32
_FEWEST_OF_OTHERS = 5


def _sums_of_parts(
    codes: Vectors,
    clusters: Array,
    versions: Array,
    parts: Array,
    read: Callable[[Vectors, Integers, Integers, Integers], Floats],
    rows: Integers,
) -> Floats:
    """For each part, from 0: the mean by weight of what is `read` of each of its versions.

    The features of a part are those that count at its row in `rows`.
    """
    width = int(versions.max(initial=0)) + 1
    if (np.diff(keys := parts * width + versions) < 0).any():
        order = np.argsort(keys, kind="stable")
        codes, clusters, keys = codes.take(order), clusters[order], keys[order]
    ends = np.flatnonzero(np.diff(keys, append=-1)) + 1
    sizes, owners = np.diff(ends, prepend=0), keys[ends - 1] // width
    sets = np.column_stack([ends, ends - sizes, rows[owners]])
    amis = read(codes, _compact(clusters), np.arange(len(keys)), sets)
    means = np.zeros((parts.max(initial=-1) + 1, amis.shape[1]))
    np.add.at(means, owners, amis * (sizes / np.bincount(parts)[owners])[:, None])
    return means


def _compact(clusters: Array) -> Integers:
    """Each number costs a row of the grid, whether it is in use or not."""
    is_wide = clusters.max(initial=0) > _FEW_CLUSTERS
    codes = np.unique(clusters, return_inverse=True)[1] if is_wide else clusters
    return np.ascontiguousarray(codes, np.int64)


def _ami_of_classes(
    codes: Vectors, clusters: Integers, leaving: Integers, sets: Integers
) -> Floats:
    only = np.zeros(1, np.int64)
    return amis_of_sets(codes, clusters, leaving, sets, only, only)[0]  # type: ignore[no-any-return]


def _as_run(places: Array | slice) -> Array | slice:
    """A slice where that is the same, so that nothing is copied."""
    if isinstance(places, slice) or not len(places) or (np.diff(places) != 1).any():
        return places
    return slice(places[0], places[-1] + 1)


def _block_numbers(ends: Integers) -> Integers:
    return np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))


class Sample:
    """Columns of labels and of numbers, for the same rows."""

    # How many of the latest rows are kept, and the words for their score and their evidence.
    MOST: ClassVar[int]
    SCORE: ClassVar[str]
    SUBJECT: ClassVar[str]

    def __init__(self, labels: Mapping[Hashable, Column], arrays: Mapping[str, Array]) -> None:
        self.labels, self.arrays = labels, arrays

    def _with(self, labels: Mapping[Hashable, Column], arrays: Mapping[str, Array]) -> Self:
        rows = object.__new__(type(self))
        vars(rows).update(vars(self))
        rows.labels, rows.arrays = labels, arrays
        return rows

    def __len__(self) -> int:
        return len(self.predicted_at)

    @property
    def predicted_at(self) -> Integers:
        return self.arrays["predicted_at"]

    def column(self, key: Hashable) -> Column:
        return self.labels.get(key) or constant(None, len(self))

    def with_labels(self, changes: Mapping[Hashable, Column | None]) -> Self:
        labels = {key: each for key, each in {**self.labels, **changes}.items() if each}
        return self._with(labels, self.arrays)

    def without_versions(self) -> Self:
        return self.with_labels({VERSION: None})

    def take(self, places: Array | slice) -> Self:
        labels = {key: each.take(places) for key, each in self.labels.items()}
        return self._with(labels, {name: each[places] for name, each in self.arrays.items()})

    def latest(self, count: int) -> Self:
        """A copy, which keeps no batch in memory."""
        rows = self.take(slice(max(0, len(self) - count), None))
        labels = {key: Column(x.codes.copy(), x.labels) for key, x in rows.labels.items()}
        return rows._with(labels, {name: each.copy() for name, each in rows.arrays.items()})

    def after(self, earlier: "Sample | None") -> Self:
        if earlier is None or not len(earlier):
            return self
        labels = {key: chained([earlier.column(key), own]) for key, own in self.labels.items()}
        arrays = {
            name: np.concatenate([earlier.arrays[name], x]) for name, x in self.arrays.items()
        }
        return self._with(labels, arrays)

    @property
    def are_in_order(self) -> bool:
        return bool((np.diff(self.predicted_at) >= 0).all())

    def in_order(self) -> Self:
        return self.take(np.argsort(self.predicted_at, kind="stable"))

    def by_version(self) -> dict[Hashable, Self]:
        return {key: self.take(at) for key, at in places_by_label(self.column(VERSION)).items()}

    def kind_column(self) -> Column:
        """What rows are compared by: their class, or without labels their cluster."""
        raise NotImplementedError

    @property
    def kinds(self) -> Array:
        return self.kind_column().codes

    def blocks(self) -> tuple[Integers, Floats]:
        """Where each whole block ends, and its score: NaN for one that says nothing."""
        raise NotImplementedError

    def ami(self) -> float | None:
        """None where the rows say nothing of the model."""
        raise NotImplementedError

    def scores_of_parts(self, parts: Array) -> Floats:
        """The AMI of each part of the rows. Parts are numbered from 0."""
        raise NotImplementedError

    def terms_in_a_score(self) -> int:
        """The score of a block or a part is the sum of this many AMIs."""
        return 1

    def what_is_lacking(self, count: int) -> str:
        """Why this many of the latest rows have given no score."""
        raise NotImplementedError

    def excuse(self) -> str:
        """A sentence to add to a concern, if the fault may not be the model's."""
        return ""

    def pointwise_information(self, ends: Integers) -> Floats:
        """Of each row, within the blocks that have these ends."""
        raise NotImplementedError

    def cube(self) -> Cube:
        raise NotImplementedError

    def _state(self) -> State:
        labels = {}
        for key, (codes, names) in self.labels.items():
            used, own = np.unique(codes, return_inverse=True)
            packed = own.astype(np.min_scalar_type(len(used)))
            labels[key] = to_state(packed), Column(used, names).listed()
        return {"labels": labels, "arrays": to_state(dict(self.arrays))}

    @classmethod
    def _from_state(cls, state: State) -> "Sample":
        arrays, labels = from_state(dict[str, np.ndarray], state["arrays"]), {}
        for key, (packed, names) in state["labels"].items():
            codes = from_state(np.ndarray, packed).astype(np.int64)
            if (
                len(codes) != len(arrays["predicted_at"])
                or not np.isin(codes, range(len(names))).all()
            ):
                raise ValueError("a code without a label")
            labels[key] = relabelled(codes, list(names))
        if CELL in labels:
            return Pairs(labels, arrays)
        return Coded(labels, arrays, Vectors.from_state(state["codes"]), RowEncoder({}))


class Pairs(Sample):
    """Rows as (class, cluster) pairs."""

    MOST, SCORE, SUBJECT = LONGEST_BLOCK, "AMI", "labels"

    @property
    def cells(self) -> Column:
        return self.labels[CELL]

    def sides(self) -> tuple[Integers, Integers]:
        """The class and the cluster of each cell."""
        true, pred = ([pair[side] for pair in self.cells.labels] for side in (0, 1))
        return number_objects(true)[0], number_objects(pred)[0]

    def kind_column(self) -> Column:
        return relabelled(self.cells.codes, [true for true, _ in self.cells.labels])

    def scores_of_parts(self, parts: Array) -> Floats:
        true, pred = (side[self.cells.codes] for side in self.sides())
        codes = Vectors(np.arange(len(self) + 1), true.astype(np.uint32))
        versions, rows = self.column(VERSION).codes, np.zeros(len(self), np.int64)
        return _sums_of_parts(codes, pred, versions, parts, _ami_of_classes, rows)[:, 0]

    def blocks(self) -> tuple[Integers, Floats]:
        cells = np.ascontiguousarray(self.cells.codes, np.int64)
        ends, scores = score_blocks(cells, *self.sides())
        if VERSION in self.labels and len(ends):
            versions, starts = self.labels[VERSION].codes[: ends[-1]], np.append(0, ends[:-1])
            is_mixed = np.maximum.reduceat(versions, starts) > np.minimum.reduceat(versions, starts)
            if (is_mixed := is_mixed & ~np.isnan(scores)).any():
                lengths = ends - starts
                mixed = self.take(np.flatnonzero(is_mixed.repeat(lengths)))
                scores[is_mixed] = mixed.scores_of_parts(_block_numbers(lengths[is_mixed].cumsum()))
        return ends, scores

    def table(self) -> Contingency:
        (table := Contingency()).update_many(*(side[self.cells.codes] for side in self.sides()))
        return table

    def ami(self) -> float | None:
        if (table := self.table())._shape()[0] == 1:
            return None
        is_mixed = len(self.column(VERSION).counts()) > 1
        return self.scores_of_parts(np.zeros(len(self), int))[0] if is_mixed else table.score("ami")

    def what_is_lacking(self, count: int) -> str:
        if 2 * np.bincount(kinds := self.kinds[-count:]).max() > len(kinds):
            return f"rows of a second class, as the last {count:,} are nearly all of one"
        return f"rows that share a class or a cluster, as almost none of the last {count:,} do"

    def pointwise_information(self, ends: Integers) -> Floats:
        true, pred = (side[self.cells.codes] for side in self.sides())
        cells, versions = self.cells.codes, self.column(VERSION)
        if len(versions.labels) > 1:
            cells, true, pred = (paired(versions.codes, each) for each in (cells, true, pred))
        codes = (np.ascontiguousarray(x, np.int64) for x in (cells, true, pred, versions.codes))
        return pointwise_information(ends, *codes)

    def cube(self) -> Cube:
        true, pred = parts_of_labels(self.cells, 2)
        return Cube(self.column(GROUP), self.column(VERSION), true, pred, np.ones(len(self)))


class Coded(Sample):
    """Rows as a cluster and the codes of their features."""

    MOST, SCORE, SUBJECT = 2000, "feature AMI", "features"

    def __init__(
        self,
        labels: Mapping[Hashable, Column],
        arrays: Mapping[str, Array],
        codes: Vectors,
        encoder: RowEncoder,
    ) -> None:
        """The encoder says what the codes mean. It is not saved, and comes with later rows."""
        super().__init__(labels, arrays)
        self.codes, self.encoder = codes, encoder

    def take(self, places: Array | slice) -> Self:
        (rows := super().take(places)).codes = self.codes.take(_as_run(places))
        return rows

    def latest(self, count: int) -> Self:
        rows = super().latest(count)
        rows.codes = rows.codes._replace(values=rows.codes.values.copy())
        return rows

    def after(self, earlier: Sample | None) -> Self:
        rows = super().after(earlier)
        if isinstance(earlier, Coded) and len(earlier):
            rows.codes = Vectors.chained([earlier.codes, self.codes])
        return rows

    def drop_codes(self, is_used: Array) -> None:
        """Those of the slots that are no longer in use."""
        is_kept = is_used[self.codes.values >> SLOT_SHIFT]
        self.codes = Vectors(offsets_of(is_kept)[self.codes.offsets], self.codes.values[is_kept])

    def _state(self) -> State:
        return super()._state() | {"codes": self.codes.to_state()}

    def kind_column(self) -> Column:
        return self.labels[CLUSTER]

    @property
    def last_row(self) -> int:
        return int(self.predicted_at[-1])

    @property
    def counted(self) -> Integers:
        """The slots of the features that count at the last row."""
        return self.encoder.counted(self.last_row)

    def matrix(self, slots: Sequence[int] | Array) -> Integers:
        """By row and feature, for a few features."""
        return as_matrix(self.codes.offsets, self.codes.values, np.array(slots, np.int64))

    def by_features_known(self, most: int) -> Iterator[tuple[slice, list[int]]]:
        """Runs of rows, each with the slots of at most this many features that are in use."""
        chosen = self.encoder.spread(most)
        starts = self.predicted_at.searchsorted([row for row, _ in chosen])
        for start, end in pairwise(sorted({0, *starts.tolist(), len(self)})):
            yield slice(start, end), [x for _, x in chosen[: starts.searchsorted(start, "right")]]

    def _read_sums(self, *arguments: Any) -> Floats:
        """A version with a shorter embedding is scored on the dimensions that it has."""
        since, groups = self.encoder.counted_from, np.zeros(len(self.encoder.counted_from), int)
        for group, slots in enumerate(self.encoder.embeddings(ANY_ROW).values(), 1):
            groups[slots] = group
        sums, features, used = amis_of_sets(*arguments, since, groups)  # type: ignore[call-arg]
        is_scaled = (features >= SHORTEST_EMBEDDING) & (np.arange(sums.shape[1]) > 0)
        sums *= np.where(is_scaled, features / used.clip(1), 1)
        return sums.sum(1, keepdims=True)  # type: ignore[no-any-return]

    def _read_each(self, *arguments: Any) -> Floats:
        since = self.encoder.counted_from
        return amis_of_sets(*arguments, since, np.arange(len(since)))[0]  # type: ignore[call-arg, no-any-return]

    def _of_parts(self, parts: Array, read: Callable[..., Floats], rows: Array | None) -> Floats:
        rows = np.full(parts.max(initial=0) + 1, self.last_row) if rows is None else rows
        return _sums_of_parts(self.codes, self.kinds, self.column(VERSION).codes, parts, read, rows)

    def amis(self) -> Floats:
        """By slot."""
        return self._of_parts(np.zeros(len(self), np.int64), self._read_each, None)[0]  # type: ignore[no-any-return]

    def scores_of_parts(self, parts: Array, rows: Array | None = None) -> Floats:
        """The sum over the features, as a mean would fall whenever another begins to count."""
        return self._of_parts(parts, self._read_sums, rows)[:, 0].round(_DIGITS)

    def terms_in_a_score(self) -> int:
        return max(1, len(self.counted))

    def _mean(self, sums: Floats, rows: Array) -> Floats:
        """Over the features that count at those rows; NaN if none does."""
        counts = np.sort(self.encoder.counted_from).searchsorted(rows, "right")
        return np.where(counts > 0, sums / counts.clip(1), np.nan).round(_DIGITS)

    def amis_of_parts(self, parts: Array) -> Floats:
        """The `feature_ami` of each."""
        sums = self._of_parts(parts, self._read_sums, None)[:, 0]
        return self._mean(sums, self.predicted_at[-1:])

    def ami(self) -> float | None:
        (mean,) = self.amis_of_parts(np.zeros(len(self), np.int64))
        return None if math.isnan(mean) else float(mean)

    def sliding(
        self, places: Array, entered: Array, horizons: Array, rows: Integers
    ) -> tuple[Floats, Floats]:
        """The `feature_ami` and the size of each set: the first so many rows `entered`, of which
        those with `places` beyond the horizon are left. The sets are read at these `rows`."""
        sums, totals = np.zeros((2, len(entered)))
        for own in places_by_label(self.column(VERSION)).values():
            leaving = np.argsort(places[own], kind="stable")
            came = own.searchsorted(entered)
            left = places[own][leaving].searchsorted(horizons, "right")
            at = np.flatnonzero(came > left)
            sets = np.column_stack([came, left, rows])[at]
            found = self._read_sums(
                self.codes.take(_as_run(own)), _compact(self.kinds[own]), leaving, sets
            )
            sums[at] += found[:, 0] * (came - left)[at]
            totals[at] += (came - left)[at]
        return np.where(totals > 0, self._mean(sums / totals.clip(1), rows), np.nan), totals

    def blocks(self) -> tuple[Integers, Floats]:
        # Two classes in turn stand in for labels, so that the clusters alone set a block's length.
        cells = paired(self.kinds, np.arange(len(self)) % 2)
        sides = np.zeros((2, cells.max(initial=0) + 1), np.int64)
        sides[:, cells] = np.arange(len(self)) % 2, np.unique(self.kinds, return_inverse=True)[1]
        ends = score_blocks(cells, sides[0], sides[1])[0]
        rows, numbers = self.take(slice(ends.max(initial=0))), _block_numbers(ends)
        last_rows = self.predicted_at[ends - 1]
        firsts = np.unique(paired(numbers, rows.kinds), return_index=True)[1]
        repeats = np.bincount(np.delete(numbers, firsts), minlength=len(ends))
        has_features = last_rows >= self.encoder.counted_from.min(initial=NEVER_COUNTED)
        is_scored = has_features & (repeats >= FEWEST_REPEATS_IN_A_BLOCK)
        return ends, np.where(is_scored, rows.scores_of_parts(numbers, last_rows), np.nan)

    def what_is_lacking(self, count: int) -> str:
        if not len(self.counted):
            return "a feature that varies, and is no id or time"
        return f"rows that share a cluster, as almost none of the last {count:,} do"

    def excuse(self) -> str:
        rows, names = self.take(slice(-_ROWS_FOR_AN_EXCUSE, None)), self.encoder.names(self.counted)
        counts = self.encoder.decoded(rows.codes.values).counts()
        outside = sum(
            counts.get((name, each), 0) > _MOST_ROWS * len(rows)
            for name in names
            for each in self.encoder.outer_bins(name)
        )
        if 2 * outside <= len(names):
            return ""
        return "Most features have left their earlier range: if expected, reset the baseline."

    def pointwise_information(self, ends: Integers) -> Floats:
        """The mean over the features."""
        blocks = (self.take(slice(start, end)) for start, end in pairwise([0, *ends.tolist()]))
        return np.concatenate([block.fits() for block in blocks])

    def _say_in_profiles(self) -> Floats:
        """No group outweighs all the others in a cluster, or it would be held to itself."""
        kinds, ones = paired(self.column(VERSION).codes, self.kinds), np.ones(len(self))
        own = sum_of_own(paired(kinds, self.column(GROUP).codes), ones)
        others = sum_of_own(kinds, ones) - own
        return np.where(others >= _FEWEST_OF_OTHERS, (others / own).clip(max=1), 1)

    def fits(self) -> Floats:
        versions, say = self.column(VERSION).codes, self._say_in_profiles()
        chosen = (slot for _, slot in self.encoder.spread(_MOST_FEATURES_FOR_PMI))
        slots = [x for x in chosen if self.encoder.counted_from[x] <= self.last_row]
        values = self.matrix(slots).T % (1 << SLOT_SHIFT)
        each = (fits(self.kinds, own, versions, say, say) for own in values)
        return sum(each, np.zeros(len(self))) / max(1, len(slots))

    def cube(self, slots: Integers | None = None) -> Cube:
        """Of these features; by default, of all that count."""
        owners = joined([*map(self.column, (GROUP, VERSION, CLUSTER))])
        slots = self.counted if slots is None else slots
        codes, values, weights = self.encoder.cells(self.codes, owners.codes, slots)
        groups, versions, pred = parts_of_labels(Column(codes, owners.labels), 3)
        return Cube(groups, versions, values, pred, weights)

    def cells(self, slots: Sequence[int]) -> Column:
        """Each row's features in turn, as tuples of a group, a version, a value and a cluster."""
        groups, versions, pred = (
            Column(np.repeat(codes, len(slots)), labels)
            for codes, labels in map(self.column, (GROUP, VERSION, CLUSTER))
        )
        return joined([groups, versions, self.encoder.decoded(self.matrix(slots)), pred])
