"""Turns numbers into labels."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self, overload

import numpy as np

from incremental_info._core.base.counting import number_bins
from incremental_info._data.columns import Column
from incremental_info._data.numbers import as_number, as_numbers
from incremental_info._data.types import Array, Floats, Integers, Values

MOST_BINS = 1_000_000
LARGEST = 2.0**1022


def checked_bin_count(n_bins: object) -> int:
    if not isinstance(n_bins, int | np.integer) or not 2 <= n_bins <= MOST_BINS:
        raise ValueError(f"n_bins must be a whole number from 2 to {MOST_BINS:,}, not {n_bins!r}")
    return int(n_bins)


def _past(values: Floats) -> Floats:
    return np.nextafter(values, np.inf)


def _quantiles(ascending: Floats, n_bins: int) -> Floats:
    """NumPy's, to the bit, without its cost of ordering the values again."""
    places = (len(ascending) - 1) * (np.arange(1, n_bins) / n_bins)
    below = places.astype(np.int64)
    low, high, part = ascending[below], ascending[below + 1], places - below
    return np.where(part < 0.5, low + (high - low) * part, high - (high - low) * (1 - part))


def _runs(is_light: Array) -> Array:
    """Rows of where each run of True starts and stops."""
    return np.flatnonzero(np.diff(is_light, prepend=False, append=False)).reshape(-1, 2)


def _heavy_values(counts: Integers, n_bins: int) -> Array:
    """Those that fill a share; or, if the runs between them would need too many bins, the most."""
    heavy = np.flatnonzero((counts > 1) & (counts * n_bins >= counts.sum()))
    heavy = heavy[np.argsort(-counts[heavy], kind="stable")]
    while True:
        is_heavy = np.zeros(len(counts), bool)
        is_heavy[heavy] = True
        surplus = len(heavy) + len(_runs(~is_heavy)) - n_bins
        if surplus <= 0:
            return is_heavy
        heavy = heavy[: -((surplus + 1) // 2)]


def _edges_with_ties(values: Floats, counts: Integers, n_bins: int, open_ends: bool) -> Floats:
    """No bin between two edges is empty."""
    has_heavy = counts.max() * n_bins >= counts.sum()
    if not (has_heavy and (is_heavy := _heavy_values(counts, n_bins)).any()):
        if len(values) <= n_bins:
            return values[1:] if len(values) > 1 else _past(values)
        edges = _quantiles(np.repeat(values, counts), n_bins)
        edges = np.where(edges == values[0], _past(edges), edges)
        return edges[np.unique(np.searchsorted(values, edges), return_index=True)[1]]
    runs = _runs(~is_heavy)
    parts = [values[1:][is_heavy[1:]], _past(values[:-1][is_heavy[:-1] & ~is_heavy[1:]])]
    spare = n_bins - is_heavy.sum() - len(runs)
    # Values beyond the sample's range get bins of their own, if the runs can spare them.
    for wanted, edge in ((is_heavy[-1], _past(values[-1:])), (is_heavy[0], values[:1])):
        if open_ends and wanted and spare > min(len(runs), (~is_heavy).sum() - len(runs)):
            parts.append(edge)
            spare -= 1
    weights = np.append(0, counts.cumsum())[runs] @ [-1, 1]
    shares = np.diff(np.rint(weights.cumsum() / max(1, weights.sum()) * spare), prepend=0)
    for (start, stop), more in zip(runs, shares.astype(int), strict=True):
        if more and stop - start > 1:
            parts.append(_edges_with_ties(values[start:stop], counts[start:stop], 1 + more, False))
    return np.unique(np.concatenate(parts))


def quantile_edges(values: Floats, counts: Integers, n_bins: int) -> Floats:
    """For distinct, sorted values."""
    if len(values) == counts.sum() > 1:
        edges = _quantiles(values, n_bins)
        return edges if (edges[1:] > edges[:-1]).all() else np.unique(edges)
    return _edges_with_ties(values, counts, n_bins, open_ends=True)


@dataclass(frozen=True, init=False)
class Bins:
    """Frozen edges. Bin i holds edges[i - 1] <= x < edges[i], with one bin below and one above.

    Labelling a value costs O(log edges). A missing value gets the label None.

    >>> bins = Bins([0.0, 1.5, 4.0])
    >>> bins(-1), bins(1.5), bins(4.0), bins(float("nan"))
    (0, 2, 3, None)
    >>> bins([0.2, 9.0])
    array([1, 3])
    """

    edges: tuple[float, ...]

    def __init__(self, edges: Iterable[float]) -> None:
        values = as_numbers(edges)
        if not (len(values) and np.isfinite(values).all() and (np.diff(values) > 0).all()):
            raise ValueError("edges must be one or more finite numbers, each above the one before")
        object.__setattr__(self, "edges", tuple(values.tolist()))

    @classmethod
    def from_quantiles(cls, sample: Values, n_bins: int = 10) -> Self:
        """Up to `n_bins` bins with equal shares of the sample, in O(n log n).

        The two open-ended bins are among them. A value that fills a share gets a bin to
        itself, and the rest are cut without it. Missing and infinite values are left out.

        >>> Bins.from_quantiles(range(101), n_bins=4)
        Bins(edges=(25.0, 50.0, 75.0))
        """
        n_bins, values = checked_bin_count(n_bins), as_numbers(sample)
        values = values[np.isfinite(values)]
        if not len(values):
            raise ValueError("bins cannot be made from a sample without a finite number")
        # Sentinels near the largest float would overflow between the quantiles.
        return cls(
            quantile_edges(*np.unique(values.clip(-LARGEST, LARGEST), return_counts=True), n_bins)
        )

    def _widths(self) -> list[float]:
        """Of the bins between the edges."""
        widths = [upper - lower for lower, upper in pairwise(self.edges)]
        if not widths or np.inf in widths:
            raise ValueError("a density needs two edges or more, a finite distance apart")
        return widths

    def _label(self, x: object) -> int | None:
        number = x if type(x) is float else as_number(x)
        return None if number != number else bisect_right(self.edges, number)

    def _column(self, values: Values) -> Column:
        codes = number_bins(np.ascontiguousarray(as_numbers(values)), np.array(self.edges))
        return Column(codes, [*range(len(self.edges) + 1), None])

    @overload
    def __call__(self, x: float | None) -> int | None: ...
    @overload
    def __call__(self, x: Values) -> Array: ...
    def __call__(self, x: Any) -> Any:
        """The bin of a number, or an array of bins: of objects if any value is missing."""
        if type(x) is float or not np.iterable(x):
            return self._label(x[()] if isinstance(x, np.ndarray) else x)
        codes, labels = self._column(x)
        return np.array(labels, object)[codes] if (codes == len(labels) - 1).any() else codes


def checked_bins(bins: object) -> Bins:
    if not isinstance(bins, Bins):
        raise TypeError(
            f"bins must be a Bins, such as Bins([0, 1, 2]) or Bins.from_quantiles(sample), "
            f"not {bins!r}"
        )
    return bins


def bins_for_each(bins: object, count: int) -> list[Bins | None]:
    """`bins=` as one entry for each variable; a single value serves them all."""
    each = list(bins) if isinstance(bins, tuple | list) else [bins] * count
    checked = [None if entry is None else checked_bins(entry) for entry in each]
    if len(checked) != count:
        raise ValueError(f"there are {count} variables, but bins has {len(checked)} entries")
    return checked


def labelled(variables: Sequence[Values], bins: object) -> list[Values]:
    """The variables, binned where `bins=` says so."""
    pairs = zip(variables, bins_for_each(bins, len(variables)), strict=True)
    return [values if each is None else each._column(values) for values, each in pairs]
