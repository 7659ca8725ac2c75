"""The counts behind `score` and `merge`, and the readings that they give."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from incremental_info._cli.texts import TextSample
from incremental_info._cube import Cube
from incremental_info._data.columns import Column, as_column, joined, parts_of_labels
from incremental_info._data.recent_labels import RecentLabels
from incremental_info._data.types import Floats, State
from incremental_info._differences import (
    NO_DIFFERENCE,
    difference,
    independent_rows,
    ranking_measure,
    with_interval,
)
from incremental_info._groups import Grouped
from incremental_info._measures.error_bars import TOO_FEW_ROWS
from incremental_info._measures.registry import FEATURE_AMI, PAIR_MEASURES
from incremental_info._reading.blocks import plain_name
from incremental_info._reports.scoreboard import Scoreboard
from incremental_info._reports.text import printable
from incremental_info._state import saving
from incremental_info._tables import Contingency

AnyTable = Contingency | Grouped
Reading = dict[str, Any]

_MODELS = "Models"
_LEVEL = 0.95
_NO_INTERVAL = {"corrected": None, "low": None, "high": None, "reliable": False}


class Origin(NamedTuple):
    """What a table has scored, with a field for each option."""

    true: str
    pred: str
    by: tuple[str, ...]
    weight: str
    noise: tuple[str, ...]
    model_version: str = ""

    @classmethod
    def of(
        cls,
        true: str,
        pred: str,
        by: Sequence[str],
        weight: str | None,
        noise: Sequence[str],
        version: str | None,
    ) -> Self:
        """Columns are found in any case, so their names are kept in one."""
        names = plain_name(true), plain_name(pred), tuple(map(plain_name, by))
        return cls(
            *names, plain_name(weight or ""), tuple(sorted(set(noise))), plain_name(version or "")
        )


class Saved(NamedTuple):
    table: AnyTable
    # None if the library saved it, or an earlier release.
    origin: Origin | None


def to_bytes(models: Mapping[str, Saved]) -> bytes:
    """A lone model is saved as its table, which the library can load."""
    states: State = {
        name: (table._KIND, {**table._state(), "scored": origin and [*origin]})
        for name, (table, origin) in models.items()
    }
    return saving.pack(*(next(iter(states.values())) if len(states) == 1 else (_MODELS, states)))


def from_bytes(data: bytes) -> dict[str, Saved]:
    """A lone model has the name ""."""
    kinds: dict[str, type[AnyTable]] = {each._KIND: each for each in (Contingency, Grouped)}
    kind, state = saving.unpack_any(data, [*kinds, _MODELS])
    states = state if kind == _MODELS else {"": (kind, state)}
    with saving.refusing_damage():
        return {
            name: Saved(kinds[own]._from_state(x), x.get("scored") and Origin(*x["scored"]))
            for name, (own, x) in states.items()
        }


@dataclass
class Tables:
    """Those of one model. Where there are versions, a cluster is a version and a number."""

    counted: AnyTable
    # This also holds the rows that were left out.
    with_noise: AnyTable | None = None
    # The latest rows in order, as tuples of any group, the class and the cluster.
    recent: RecentLabels | None = None
    # Each feature's values by cluster.
    features: AnyTable | None = None
    # For a challenger, on the rows that both predicted: the classes by both predictions, with the
    # sums of the weights and of their squares; or else the champion's features.
    beside: AnyTable | None = None
    recent_beside: RecentLabels | None = None
    weights: Floats = field(default_factory=lambda: np.zeros(2))
    champions_features: AnyTable | None = None
    texts: TextSample | None = None


def _profiles(cube: Cube, hidden: Collection[Hashable]) -> dict[str, Any]:
    """With several versions, each cluster's name says which it is of."""
    from incremental_info._profiling.describing import described

    versions, found = cube.by_version(), dict[str, Any]()
    for version, own in versions.items():
        names = parts_of_labels(own.true, 2)[0]
        shown = own.where(~names.matches(hidden.__contains__))
        traits = described(shown) if len(shown.weights) else {x: [] for x in own.pred.counts()}
        suffix = f" of {printable(version)}" * (len(versions) > 1)
        found |= {printable(cluster, 300) + suffix: each for cluster, each in traits.items()}
    return found


class Readout(NamedTuple):
    """What a reading holds."""

    board: Scoreboard
    options: Mapping[str, Any]
    # The measures that get an interval.
    intervals: Sequence[str] = ()
    explains: bool = False
    has_versions: bool = False
    is_labelled: bool = True
    # The features that describe no cluster: the dimensions of embeddings.
    hidden: Collection[Hashable] = ()

    def _cube(self, table: AnyTable) -> Cube:
        return Cube.of(table, has_versions=self.has_versions)

    def _in_order(self, recent: RecentLabels | None) -> dict[Hashable, Column]:
        """The version, class and cluster of each group's rows, or of all under None."""
        rows: defaultdict[Hashable, list[Hashable]] = defaultdict(list)
        listed: list[Any] = recent.contents()[0].listed() if recent else []
        for *keys, true, pred in listed:
            version, pred = pred if self.has_versions else (None, pred)
            rows[keys[0] if keys else None].append((version, true, pred))
        return {key: as_column(each) for key, each in rows.items()}

    def _interval(self, cube: Cube, name: str, recent: Column | None) -> dict[str, Any]:
        own = {key: x for key, x in self.options.items() if key == PAIR_MEASURES[name].option}
        if len(versions := cube.versions.counts()) != 1:
            return {
                **_NO_INTERVAL,
                "doubt": "no interval over several versions" if versions else TOO_FEW_ROWS,
            }
        try:
            pairs = recent and joined(parts_of_labels(recent, 3)[1:])
            estimate, doubt = cube.table()._estimate(name, _LEVEL, own, pairs)
        except ValueError as error:  # Fractional weights must not cost the scores.
            return {**_NO_INTERVAL, "doubt": str(error).partition(":")[0]}
        return {key: x for key, x in asdict(estimate).items() if key != "score"} | {"doubt": doubt}

    def _scores(self, counted: AnyTable) -> list[tuple[Hashable, float, Any]]:
        if self.has_versions and counted.total:
            found = [
                (key, *each) for key, each in self._cube(counted).group_scores(self.board).items()
            ]
            return sorted(found, key=lambda each: self.board.badness(each[2]))
        if isinstance(counted, Contingency):
            return [(None, counted.total, self.board.read(counted))]
        return [*self.board.read_groups(counted)]

    def _add_details(self, readings: dict[Hashable, Reading], tables: Tables) -> None:
        cubes, in_order = self._cube(tables.counted).by_group(), self._in_order(tables.recent)
        for key, reading in readings.items():
            cube = cubes.get(key) or Cube.of_cells(())
            if names := [name for name in self.intervals if name in reading["scores"]]:
                reading["intervals"] = {
                    x: self._interval(cube, x, in_order.get(key)) for x in names
                }
            if self.explains:
                reading |= {
                    "by_class": cube.breakdown("true"),
                    "by_cluster": cube.breakdown("pred"),
                }

    def _add_features(
        self, readings: dict[Hashable, Reading], tables: Tables, table: AnyTable
    ) -> None:
        amis, rival = (cube := self._cube(table)).feature_amis(), tables.champions_features
        champions = None if rival is None else self._cube(rival).feature_amis()
        cubes = cube.by_group() if self.explains else {}
        for key, reading in readings.items():
            reading["scores"] = {**reading["scores"], FEATURE_AMI.name: amis.get(key)}
            if champions is not None:
                reading |= (
                    with_interval(amis[key] - champions[key], None)
                    if key in amis
                    else NO_DIFFERENCE
                )
            if self.explains:
                reading["profiles"] = _profiles(cubes[key], self.hidden) if key in cubes else {}

    def _add_differences(
        self, readings: dict[Hashable, Reading], tables: Tables, beside: AnyTable
    ) -> None:
        cubes, in_order = self._cube(beside).by_group(), self._in_order(tables.recent_beside)
        for key, reading in readings.items():
            cube = cubes.get(key) or Cube.of_cells(())
            rows = independent_rows(cube, tables.weights[0], tables.weights[1], beside.window)
            measure = ranking_measure(self.board, cube)
            reading |= difference(cube, measure, self.options, rows, in_order.get(key))

    def readings(self, tables: Tables) -> list[Reading]:
        """One, or one for each group; worst first."""
        found, with_noise = self._scores(tables.counted), tables.with_noise
        totals: dict[Hashable, float] = {}
        if isinstance(with_noise, Grouped):
            columns, scored = with_noise.scores([]), {key for key, _, _ in found}
            totals = dict(zip(columns["group"], columns["total"].tolist(), strict=True))
            found += [(x, 0.0, dict.fromkeys(self.board.names)) for x in totals if x not in scored]
        elif with_noise is not None:
            totals = {None: with_noise.total}
        readings: dict[Hashable, Reading] = {}
        for key, total, scores in found:
            reading = readings[key] = {"group": key} if isinstance(tables.counted, Grouped) else {}
            reading["total"] = total
            if with_noise is not None:
                reading["coverage"] = min(1.0, total / totals[key]) if totals.get(key) else None
            reading["scores"] = scores
        if self.is_labelled and (self.intervals or self.explains):
            self._add_details(readings, tables)
        if tables.features is not None:
            self._add_features(readings, tables, tables.features)
        if tables.texts:
            summaries = tables.texts.summaries()
            for key, reading in readings.items():
                reading["summaries"] = summaries.get(key, {})
        if tables.beside is not None:
            self._add_differences(readings, tables, tables.beside)
        if self.is_labelled:
            return list(readings.values())
        return sorted(readings.values(), key=lambda x: x["scores"][FEATURE_AMI.name] or 0)

    def worst_groups_first(self, by_model: Sequence[list[Reading]]) -> list[Reading]:
        """By the first model, with each group's models together."""
        readings = [reading for each in by_model for reading in each]
        groups = dict.fromkeys(reading.get("group") for reading in readings)
        ranks = {group: rank for rank, group in enumerate(groups)}
        return sorted(readings, key=lambda reading: ranks[reading.get("group")])
