"""What sets each cluster apart, in plain words."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeGuard

import numpy as np
from scipy.special import rel_entr

from incremental_info._data.columns import parts_of_labels, places_by_label
from incremental_info._data.frames import by_name
from incremental_info._data.types import Array
from incremental_info._keyed.cube import Cube
from incremental_info._reports.text import distinct_names, printable

# A trait must carry so many nats in all of a cluster's rows, or it could be chance.
_LEAST_EVIDENCE = 6
# An edge this close to a round number stands for it, as the profiler moves edges aside.
_CLOSE = 2e-7
_MOST_ORDERED, _MOST_DRAWN, _MOST_CLUSTERS = 60, 12, 200


class Trait(NamedTuple):
    """A range or a value of a feature that sets a cluster apart."""

    feature: Hashable
    text: str
    share: float
    overall: float
    strength: float
    # The shares of the feature's values, in the cluster and in all rows.
    picture: tuple[list[float], list[float]]

    def plain(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._fields[:4]}


def _is_bin(value: object) -> TypeGuard[tuple[float, float]]:
    return type(value) is tuple and len(value) == 2 and {*map(type, value)} <= {int, float}


def _ends(value: Any) -> tuple[float, float] | None:
    """Whole numbers that are labels have an order too."""
    if type(value) is int and abs(value) < 1e6:
        return value, math.nextafter(value, math.inf)
    return value if _is_bin(value) else None


def _spelled_with(edge: float, digits: int) -> tuple[str, int]:
    """Its number; and whether the edge is at that (0), just past it (1) or only near it (-1)."""
    exact, rough = (0.0 if abs(edge) < 1e-300 else float(f"{edge:.{n}g}") for n in (12, 4))
    is_short = float(f"{exact:.{9 if exact.is_integer() else max(5, digits)}g}") == exact
    if is_short and edge in (exact, math.nextafter(exact, math.inf)):
        number, side = exact, int(edge > exact)
    elif digits < 7 and math.isclose(edge, rough, rel_tol=_CLOSE):
        number, side = rough, int(edge > rough)
    else:
        number, side = float(f"{edge:.{digits}g}"), -1
    return repr(number + 0.0).removesuffix(".0"), side


def _spelled(edges: Sequence[float]) -> dict[float, tuple[str, int]]:
    """With as many digits as it takes to tell them apart."""
    for digits in range(3, 18):
        found = {edge: _spelled_with(edge, digits) for edge in edges}
        if len({(text, side > 0) for text, side in found.values()}) == len(found):
            break
    return found


def _range_text(low: tuple[str, int] | None, high: tuple[str, int] | None) -> str:
    """None stands for an open end."""
    if low and high and low[0] == high[0]:
        return f"is {low[0]}"
    if low and high and low[1] <= 0 and high[1]:
        return f"from {low[0]} to {high[0]}"
    above = low and (f"above {low[0]}" if low[1] else f"at least {low[0]}")
    below = high and (f"at most {high[0]}" if high[1] > 0 else f"below {high[0]}")
    return " and ".join(filter(None, (above, below))) or "is present"


class _Feature:
    """Its candidate traits: each run of neighbouring bins, and each other value."""

    def __init__(self, name: Hashable, values: Sequence[Hashable], counts: Array) -> None:
        """`counts` is by value and cluster."""
        ends = {at: found for at, value in enumerate(values) if (found := _ends(value))}
        ends = ends if len(ends) <= _MOST_ORDERED or any(map(_is_bin, values)) else {}
        others = [at for at in range(len(values)) if at not in ends]
        others.sort(key=lambda at: (-counts[at].sum(), by_name(values[at])))
        order = [*sorted(ends, key=ends.__getitem__), *others]
        self._name, self._counts = name, counts[order]
        self._values, self._ends = [values[at] for at in order], sorted(ends.values())
        firsts, lasts = np.triu_indices(len(ends))
        singles = np.arange(len(ends), len(order))
        self._firsts, self._lasts = np.append(firsts, singles), np.append(lasts, singles)
        sums = np.vstack([np.zeros(counts.shape[1]), self._counts.cumsum(0)])
        within = sums[self._lasts + 1] - sums[self._firsts]
        self._shares = (within / sums[-1].clip(1e-300)).clip(0, 1)
        self._overall = (within.sum(1, keepdims=True) / sums[-1].sum()).clip(0, 1)
        gains = rel_entr(self._shares, self._overall)
        gains += rel_entr(1 - self._shares, (1 - self._overall).clip(1e-300))
        gains = np.where(self._shares > self._overall, gains, 0)
        self._best = gains.round(12).argmax(0)
        self.strengths = np.where(gains.max(0) * sums[-1] > _LEAST_EVIDENCE, gains.max(0), 0)

    def _text(self, first: int, last: int) -> str:
        if first >= len(self._ends):
            value = self._values[first]
            return "is missing" if value is None else f"is {printable(value)}"
        if first == last and min(map(abs, self._ends[first])) > 1e308:
            return "is infinite"
        spelled = _spelled(sorted({x for ends in self._ends for x in ends if abs(x) < 1e308}))
        low, high = spelled.get(self._ends[first][0]), spelled.get(self._ends[last][1])
        if first == last and low and high and low[0] == high[0]:
            return _range_text(low, high)
        return _range_text(low if first else None, high if last + 1 < len(self._ends) else None)

    def trait(self, cluster: int) -> Trait:
        best, counts = self._best[cluster], self._counts
        name = f"feature {self._name}" if isinstance(self._name, int) else printable(self._name)
        parts = np.arange(0, len(counts), -(-len(counts) // _MOST_DRAWN))
        own, everyone = (
            np.add.reduceat(x, parts) / x.sum() for x in (counts[:, cluster], counts.sum(1))
        )
        return Trait(
            self._name,
            f"{name} {self._text(self._firsts[best], self._lasts[best])}",
            float(self._shares[best, cluster]),
            float(self._overall[best, 0]),
            float(self.strengths[cluster]),
            (own.tolist(), everyone.tolist()),
        )


def largest_by_name(sizes: Mapping[Hashable, int]) -> dict[str, Hashable]:
    """The clusters that are described, largest first, by the names that they are listed under."""
    largest = sorted(sizes, key=lambda x: (-sizes[x], repr(x)))[:_MOST_CLUSTERS]
    return dict(zip(distinct_names(largest), largest, strict=True))


def traits_of(cube: Cube, top: int) -> dict[Hashable, list[Trait]]:
    """For each cluster, largest first, its most telling traits: one for a feature at most."""
    names, values = parts_of_labels(cube.true, 2)
    clusters, width = cube.pred, len(cube.pred.labels)
    best = defaultdict[int, list[tuple[float, _Feature]]](list)
    for name, places in sorted(places_by_label(names).items(), key=lambda x: by_name(x[0])):
        used, codes = np.unique(values.codes[places], return_inverse=True)
        keys = codes * width + clusters.codes[places]
        counts = np.bincount(keys, cube.weights[places], len(used) * width).reshape(-1, width)
        feature = _Feature(name, [values.labels[code] for code in used.tolist()], counts)
        for code in np.flatnonzero(feature.strengths).tolist():
            both = [*best[code], (feature.strengths[code], feature)]
            best[code] = sorted(both, key=lambda each: -each[0])[:top]
    sizes = np.bincount(clusters.codes, cube.weights, width)
    present = np.flatnonzero(sizes).tolist()
    present.sort(key=lambda code: (-sizes[code], by_name(clusters.labels[code])))
    return {clusters.labels[x]: [feature.trait(x) for _, feature in best[x]] for x in present}


def described(cube: Cube, top: int = 3) -> dict[Hashable, list[dict[str, Any]]]:
    return {key: [each.plain() for each in found] for key, found in traits_of(cube, top).items()}
