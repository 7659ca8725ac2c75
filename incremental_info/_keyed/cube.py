"""Counts by group, version, class and cluster, and the scores that they give.

Cluster numbers mean nothing across versions, so a score is the mean of the versions' own, by
their weight. Where clusters are judged by features, a class is a pair of a feature and its value.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from incremental_info._data.columns import (
    Column,
    as_column,
    chained,
    constant,
    joined,
    parts_of_labels,
    places_by_label,
)
from incremental_info._data.frames import by_name
from incremental_info._data.samples import Samples
from incremental_info._data.types import Array, Floats
from incremental_info._groups import Grouped
from incremental_info._measures.blame import FEWEST_TO_JUDGE
from incremental_info._reports.scoreboard import Scoreboard
from incremental_info._tables import Contingency

Scores = dict[str, float | None]
_AMI = Scoreboard(["ami"], {}, None, lenient=True)


def mean_of(parts: Sequence[tuple[float, Scores]]) -> tuple[float, Scores]:
    """Of weights and their scores. A score that one part lacks is left out."""
    if len(parts) == 1:
        return parts[0]
    total, means = math.fsum(weight for weight, _ in parts), Scores()
    for name in parts[0][1]:
        values = [weight * x for weight, each in parts if (x := each.get(name)) is not None]
        if all(name in each for _, each in parts):
            means[name] = math.fsum(values) / total if len(values) == len(parts) else None
    return total, means


def _folded(entries: list[dict[str, Any]]) -> dict[str, Any]:
    """One class, from its entry in each version."""
    weight = sum(each["weight"] for each in entries)
    return max(entries, key=lambda each: each["weight"]) | {
        "weight": weight,
        "overlap": sum(each["overlap"] * each["weight"] for each in entries) / weight,
        **{part: sum(each[part] for each in entries) for part in ("split", "mixed")},
    }


def _blame_order(entry: dict[str, Any]) -> tuple[Any, ...]:
    loss = (entry["split"] + entry["mixed"]) / entry["weight"]
    return entry["weight"] < FEWEST_TO_JUDGE, -loss, by_name(entry["label"])


class Cube(NamedTuple):
    """A cell may come more than once."""

    groups: Column
    versions: Column
    true: Column
    pred: Column
    weights: Floats

    @classmethod
    def of_rows(cls, true: Column, pred: Column, weights: Floats | None = None) -> Self:
        nothing = constant(None, len(pred.codes))
        weights = np.ones(len(pred.codes)) if weights is None else weights
        return cls(nothing, nothing, true, pred, weights)

    @classmethod
    def of_cells(cls, cells: Iterable[tuple[Hashable, Hashable, float]]) -> Self:
        true, pred, weights = [*map(list, zip(*cells, strict=True))] or ([], [], [])
        return cls.of_rows(as_column(true), as_column(pred), np.array(weights, float))

    @classmethod
    def chained(cls, parts: Sequence["Cube"]) -> Self:
        groups, versions, true, pred = (chained([x[at] for x in parts]) for at in range(4))  # type: ignore[misc]
        return cls(groups, versions, true, pred, np.concatenate([x.weights for x in parts]))

    def take(self, places: Array) -> Self:
        groups, versions, true, pred = (each.take(places) for each in self[:4])
        return type(self)(groups, versions, true, pred, self.weights[places])

    def where(self, wanted: Array) -> Self:
        return self if wanted.all() else self.take(np.flatnonzero(wanted))

    def without_groups(self) -> Self:
        return self._replace(groups=constant(None, len(self.weights)))

    def without_versions(self) -> Self:
        return self._replace(versions=constant(None, len(self.weights)))

    def by_group(self) -> dict[Hashable, Self]:
        return {key: self.take(at) for key, at in places_by_label(self.groups).items()}

    def by_version(self) -> dict[Hashable, Self]:
        return {key: self.take(at) for key, at in places_by_label(self.versions).items()}

    def table(self) -> Contingency:
        """Of all groups and versions together."""
        (table := Contingency())._add_samples(Samples([self.true, self.pred], self.weights))
        return table

    def group_scores(self, board: Scoreboard) -> dict[Hashable, tuple[float, Scores]]:
        """Each group's weight and scores."""
        tables, parts = Grouped(), defaultdict[Hashable, list[tuple[float, Scores]]](list)
        keys = joined([self.groups, self.versions])
        tables._add_samples(Samples([keys, self.true, self.pred], self.weights))
        found: list[Any] = board.read_groups(tables)
        for (group, _), total, scores in found:
            parts[group].append((total, scores))
        return {group: mean_of(each) for group, each in parts.items()}

    def scores(self, board: Scoreboard) -> Scores:
        found = self.without_groups().group_scores(board)
        return found[None][1] if found else dict.fromkeys(board.names)

    def feature_amis(self, features: Collection[Hashable] | None = None) -> dict[Hashable, float]:
        """For each group, the mean over these features; by default, over all that are there."""
        names, values = parts_of_labels(self.true, 2)
        cube = self._replace(groups=joined([self.groups, names]), true=values)
        found: dict[Any, Any] = cube.group_scores(_AMI)
        wanted = set(names.counts() if features is None else features)
        cells = joined([cube.groups, self.versions, self.pred, values])
        amis = defaultdict[Hashable, list[float]](list)
        alike = _weights_all_alike(cells, self.weights)
        for (group, name), (total, scores) in found.items():
            ami = np.nan if scores["ami"] is None else scores["ami"] - alike[group, name] / total
            amis[group].append(ami if name in wanted else 0)
        return {group: math.fsum(each) / max(1, len(wanted)) for group, each in amis.items()}

    def feature_ami(self, features: Collection[Hashable] | None = None) -> float | None:
        return self.without_groups().feature_amis(features).get(None)

    def breakdown(self, side: str) -> list[dict[str, Any]]:
        """As a table's. A class sums its versions up, and a cluster is of one `version`."""
        if (versions := self.by_version()).keys() <= {None}:
            return self.table().breakdown(side)
        entries, total = defaultdict[Hashable, list[Any]](list), math.fsum(self.weights)
        for version, own in sorted(versions.items(), key=lambda each: by_name(each[0])):
            share = math.fsum(own.weights) / total
            for each in own.table().breakdown(side):
                each |= {"split": share * each["split"], "mixed": share * each["mixed"]}
                if side == "true":
                    entries[each["label"]].append(each)
                else:
                    entries[version, each["label"]].append(each | {"version": version})
        return sorted(map(_folded, entries.values()), key=_blame_order)


def _weights_all_alike(cells: Column, weights: Floats) -> dict[Any, float]:
    """For each owner, the weight of its versions that have a single cell.

    A table's AMI is 1 there, but one cluster tells nothing of a feature.
    """
    labels: Sequence[Any] = cells.labels
    tables = as_column([label[:2] for label in labels])
    totals = np.bincount(tables.codes[cells.codes], weights, len(tables.labels))
    alike = defaultdict[Any, float](float)
    for code in np.flatnonzero(np.bincount(tables.codes) == 1).tolist():
        alike[tables.labels[code][0]] += totals[code]
    return alike
