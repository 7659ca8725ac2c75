"""Some rows of a stream, as those who judge its model keep them: with labels, or with features."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import ClassVar, Self

import numpy as np

from incremental_info._core.base.counting import number_objects
from incremental_info._core.detectors.blocks import (
    FEWEST_REPEATS_IN_A_BLOCK,
    LONGEST_BLOCK,
    score_blocks,
)
from incremental_info._core.detectors.slices import pointwise_information
from incremental_info._core.selection.profiles import amis_of_rows
from incremental_info._cube import Cube
from incremental_info._data.columns import (
    Column,
    chained,
    constant,
    parts_of_labels,
    places_by_label,
    relabelled,
)
from incremental_info._data.embeddings import SHORTEST_EMBEDDING
from incremental_info._data.types import Array, Floats, Integers, State
from incremental_info._measures.fit import fits, paired, sum_of_own
from incremental_info._profiling.coder import Feature, stacked
from incremental_info._state.structs import from_state, to_state
from incremental_info._tables import Contingency

# The keys of a sample's labels. Those of a challenger's are in a tuple.
CELL, CLUSTER, VERSION, GROUP = "cell", "cluster", "version", "group"
# Further digits would depend on the order of the versions and the features.
_DIGITS = 12
_LARGEST_GRID = 1 << 22
# Features have left their bins if this share of this many latest rows is in an outer bin.
_MOST_ROWS, _ROWS_FOR_AN_EXCUSE = 0.6, 300
_MOST_FEATURES_FOR_PMI = 32
_FEWEST_OF_OTHERS = 5


def _amis(codes: Array, clusters: Array, leaving: Array, entered: Array, left: Array) -> Floats:
    """Features go a few at a time where the clusters are many."""
    used, clusters = (
        np.unique(clusters, return_inverse=True)
        if clusters.max(initial=0) > 256
        else ((), clusters)
    )
    if len(wide := np.flatnonzero(codes.max(0, initial=0) > 256)):
        codes = codes.copy()
        for column in wide.tolist():
            codes[:, column] = np.unique(codes[:, column], return_inverse=True)[1]
    cells = (codes.max(0, initial=0).sum() + codes.shape[1]) * max(len(used), 256)
    parts = np.array_split(codes, max(1, min(codes.shape[1], cells // _LARGEST_GRID)), axis=1)
    rest = [np.ascontiguousarray(each, np.int64) for each in (clusters, leaving, entered, left)]
    return np.hstack([amis_of_rows(np.ascontiguousarray(each), *rest) for each in parts])


def _amis_of_parts(
    codes: Array,
    clusters: Array,
    versions: Array,
    parts: Array,
    fill: Callable[..., Floats] | None = None,
) -> Floats:
    """By part and column: the mean of the versions' own AMIs. Parts are numbered from 0."""
    width = int(versions.max(initial=0)) + 1
    keys, rows = parts * width + versions, np.arange(len(parts))
    if (np.diff(keys) < 0).any():
        order = np.argsort(keys, kind="stable")
        codes, clusters, keys = codes[order], clusters[order], keys[order]
    ends = np.flatnonzero(np.diff(keys, append=-1)) + 1
    sizes, owners = np.diff(ends, prepend=0), keys[ends - 1] // width
    amis = _amis(codes, clusters, rows, ends, ends - sizes)
    if fill and len(ends):
        amis = fill(amis, lambda: np.maximum.reduceat(codes, ends - sizes) > 0)
    means = np.zeros((parts.max(initial=-1) + 1, codes.shape[1]))
    np.add.at(means, owners, amis * (sizes / np.bincount(parts)[owners])[:, None])
    return means


def _has_values(codes: Array, sets: int) -> Array:
    return np.broadcast_to(codes.any(0), (sets, codes.shape[1]))


def _block_numbers(ends: Integers) -> Integers:
    return np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))


class Sample:
    """Columns of labels and of numbers, for the same rows."""

    # How many of the latest rows are kept, and the words for their score and their evidence.
    MOST: ClassVar[int]
    SCORE: ClassVar[str]
    SUBJECT: ClassVar[str]

    def __init__(
        self,
        labels: Mapping[Hashable, Column],
        arrays: Mapping[str, Array],
        features: Sequence[Feature] = (),
    ) -> None:
        """`features` say what the codes mean. They are not saved, and come with later rows."""
        self.labels, self.arrays, self.features = labels, arrays, features

    def __len__(self) -> int:
        return len(self.predicted_at)

    @property
    def predicted_at(self) -> Integers:
        return self.arrays["predicted_at"]

    def column(self, key: Hashable) -> Column:
        return self.labels.get(key) or constant(None, len(self))

    def with_labels(self, changes: Mapping[Hashable, Column | None]) -> Self:
        labels = {key: each for key, each in {**self.labels, **changes}.items() if each}
        return type(self)(labels, self.arrays, self.features)

    def without_versions(self) -> Self:
        return self.with_labels({VERSION: None})

    def take(self, places: Array | slice) -> Self:
        labels = {key: each.take(places) for key, each in self.labels.items()}
        return type(self)(labels, {x: y[places] for x, y in self.arrays.items()}, self.features)

    def latest(self, count: int) -> Self:
        """A copy, which keeps no batch in memory."""
        rows = self.take(slice(max(0, len(self) - count), None))
        labels = {key: Column(x.codes.copy(), x.labels) for key, x in rows.labels.items()}
        return type(self)(labels, {x: y.copy() for x, y in rows.arrays.items()}, self.features)

    def after(self, earlier: "Sample | None") -> Self:
        if earlier is None or not len(earlier):
            return self
        labels = {key: chained([earlier.column(key), own]) for key, own in self.labels.items()}
        arrays = {}
        for name, own in self.arrays.items():
            old = earlier.arrays[name]
            if old.shape[1:] != own.shape[1:]:  # Features that are new were missing.
                old = np.pad(old, [(0, 0), (0, own.shape[1] - old.shape[1])])
            arrays[name] = np.concatenate([old, own])
        return type(self)(labels, arrays, self.features)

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
        return (Pairs if CELL in labels else Coded)(labels, arrays)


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
        codes, versions = true.astype(np.uint16)[:, None], self.column(VERSION).codes
        return _amis_of_parts(codes, pred, versions, parts)[:, 0]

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

    @property
    def codes(self) -> Array:
        """By row and feature."""
        return self.arrays["codes"]

    def kind_column(self) -> Column:
        return self.labels[CLUSTER]

    def varied(self, rows: Array) -> Array:
        """By row and feature: whether it had had two values by then, and so counts."""
        return np.array([each.varied_at for each in self.features], np.int64) <= rows[:, None]

    def spread(self, most: int) -> list[int]:
        """The places of at most this many features: from all over the first ones, and later ones
        while there is room. So a choice stays as it is when further features join."""
        first = sum(not each.since for each in self.features)
        places = range(0, first, max(1, -(-first // most)))
        return [*places, *range(first, len(self.features))][:most]

    def by_features_known(self, most: int) -> Iterator[tuple[slice, list[int]]]:
        """Runs of rows, each with the places of those of `spread` that had begun by then."""
        places = self.spread(most)
        starts = self.predicted_at.searchsorted([self.features[at].since for at in places])
        for start, end in pairwise(sorted({0, *starts.tolist(), len(self)})):
            yield slice(start, end), places[: starts.searchsorted(start, "right")]

    def _fill_short_vectors(self, amis: Floats, has_values: Callable[[], Array]) -> Floats:
        """A version with a shorter embedding is scored on the dimensions that it has.

        `has_values` says for each set of rows and feature whether any row has a value.
        """
        if not (amis == 0).any():
            return amis
        names, is_there = np.array([each.vector or "" for each in self.features]), has_values()
        for name in {*names[~is_there.all(0)].tolist()} - {""}:
            if len(own := np.flatnonzero(names == name)) >= SHORTEST_EMBEDDING:
                is_beyond = ~np.logical_or.accumulate(is_there[:, own[::-1]], axis=1)[:, ::-1]
                means = amis[:, own].sum(1) / (~is_beyond).sum(1).clip(1)
                amis[:, own] += is_beyond * means[:, None]
        return amis

    def mean(self, amis: Floats, rows: Array) -> Floats:
        """Over the features that count at those rows; NaN if none does."""
        counts = (varied := self.varied(rows)).sum(1)
        return np.where(counts > 0, (amis * varied).sum(1) / counts.clip(1), np.nan).round(_DIGITS)

    def amis_of_parts(self, parts: Array, model: Hashable = CLUSTER) -> Floats:
        clusters, versions = self.labels[model].codes, self.column(VERSION).codes
        return _amis_of_parts(self.codes, clusters, versions, parts, self._fill_short_vectors)

    def amis(self, model: Hashable = CLUSTER) -> Floats:
        """Of each feature."""
        return self.amis_of_parts(np.zeros(len(self), np.int64), model).sum(0)  # type: ignore[no-any-return]

    def sliding(self, places: Array, entered: Array, horizons: Array) -> tuple[Floats, Floats]:
        """Each feature's AMI, and the rows, in the sets of the first so many rows `entered` whose
        `places` are beyond the horizon."""
        sums, totals = np.zeros((len(entered), self.codes.shape[1])), np.zeros(len(entered))
        for own in places_by_label(self.column(VERSION)).values():
            leaving = np.argsort(places[own], kind="stable")
            came, left = (
                own.searchsorted(entered),
                places[own][leaving].searchsorted(horizons, "right"),
            )
            at = np.flatnonzero(came > left)
            amis = _amis(codes := self.codes[own], self.kinds[own], leaving, came[at], left[at])
            amis = self._fill_short_vectors(amis, partial(_has_values, codes, len(at)))
            sums[at] += amis * (came - left)[at, None]
            totals[at] += (came - left)[at]
        return sums / totals.clip(1)[:, None], totals

    def scores_of_parts(self, parts: Array) -> Floats:
        """The sum over the features, as a mean would fall whenever another begins to vary."""
        return self.amis_of_parts(parts).sum(1).round(_DIGITS)  # type: ignore[no-any-return]

    def terms_in_a_score(self) -> int:
        return max(1, int(self.varied(self.predicted_at[-1:]).sum()))

    def blocks(self) -> tuple[Integers, Floats]:
        # Two classes in turn stand in for labels, so that the clusters alone set a block's length.
        cells = paired(self.kinds, np.arange(len(self)) % 2)
        sides = np.zeros((2, cells.max(initial=0) + 1), np.int64)
        sides[:, cells] = np.arange(len(self)) % 2, np.unique(self.kinds, return_inverse=True)[1]
        ends = score_blocks(cells, sides[0], sides[1])[0]
        rows, numbers = self.take(slice(ends.max(initial=0))), _block_numbers(ends)
        is_varied = self.varied(self.predicted_at[ends - 1]).any(1)
        firsts = np.unique(paired(numbers, rows.kinds), return_index=True)[1]
        repeats = np.bincount(np.delete(numbers, firsts), minlength=len(ends))
        return ends, np.where(
            is_varied & (repeats >= FEWEST_REPEATS_IN_A_BLOCK),
            rows.scores_of_parts(numbers),
            np.nan,
        )

    def ami(self) -> float | None:
        (mean,) = self.mean(self.amis()[None], self.predicted_at[-1:])
        return None if math.isnan(mean) else float(mean)

    def what_is_lacking(self, count: int) -> str:
        if not self.varied(self.predicted_at[-1:]).any():
            return "a feature that varies, and is no id or time"
        return f"rows that share a cluster, as almost none of the last {count:,} do"

    def excuse(self) -> str:
        codes, bins = self.codes[-_ROWS_FOR_AN_EXCUSE:], [x.outer_bins for x in self.features]
        if (
            not len(codes)
            or not (counted := np.flatnonzero(self.varied(self.predicted_at[-1:]))).size
        ):
            return ""
        outside = [max((np.mean(codes[:, at] == x) for x in bins[at]), default=0) for at in counted]
        if np.mean(np.array(outside) > _MOST_ROWS) <= 0.5:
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
        (varied,) = self.varied(self.predicted_at[-1:])
        places = [at for at in self.spread(_MOST_FEATURES_FOR_PMI) if varied[at]]
        each = (fits(self.kinds, self.codes[:, at], versions, say, say) for at in places)
        return sum(each, np.zeros(len(self))) / max(1, len(places))

    def cube(self, places: Sequence[int] | None = None) -> Cube:
        """Of these features; by default, of all that count."""
        if places is None:
            places = np.flatnonzero(self.varied(self.predicted_at[-1:]).any(0)).tolist()
        values = stacked(self.codes[:, places], [self.features[at] for at in places])
        groups, versions, pred = (
            Column(np.repeat(codes, len(places)), labels)
            for codes, labels in map(self.column, (GROUP, VERSION, CLUSTER))
        )
        return Cube(groups, versions, values, pred, np.ones(len(values.codes)))
