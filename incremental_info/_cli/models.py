"""The counts behind `score` and `merge`, and the readings that they give."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

from incremental_info._cli.texts import TextSample
from incremental_info._comparison.differences import NO_DIFFERENCE, differences, with_interval
from incremental_info._core.tables.readers import Total
from incremental_info._data.columns import Column, joined, parts_of_labels
from incremental_info._data.samples import Samples
from incremental_info._data.types import State
from incremental_info._groups import Grouped
from incremental_info._keyed.cube import Cube
from incremental_info._keyed.table import KeyedTable, Storage
from incremental_info._measures.error_bars import TOO_FEW_ROWS
from incremental_info._measures.registry import FEATURE_AMI, PAIR_MEASURES
from incremental_info._reading.blocks import plain_name
from incremental_info._reports.scoreboard import Scoreboard
from incremental_info._reports.text import printable
from incremental_info._state import saving
from incremental_info._tables import Contingency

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
    table: Storage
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
    kinds: dict[str, type[Storage]] = {each._KIND: each for each in (Contingency, Grouped)}
    kind, state = saving.unpack_any(data, [*kinds, _MODELS])
    states = state if kind == _MODELS else {"": (kind, state)}
    with saving.refusing_damage():
        return {
            name: Saved(kinds[own]._from_state(x), x.get("scored") and Origin(*x["scored"]))
            for name, (own, x) in states.items()
        }


@dataclass
class Tables:
    """Those of one model."""

    counted: KeyedTable
    # This also holds the rows that were left out.
    with_noise: KeyedTable | None = None
    # Each feature's values by cluster.
    features: KeyedTable | None = None
    # For a challenger, on the rows that both predicted: the classes by both predictions, or else
    # the champion's features.
    beside: KeyedTable | None = None
    champions_features: KeyedTable | None = None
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
    is_labelled: bool = True
    # The features that describe no cluster: the dimensions of embeddings.
    hidden: Collection[Hashable] = ()
    # Where the tables of features hold packed rows.
    unpacked: Callable[[Samples], Samples] | None = None

    def _cube_of_features(self, table: KeyedTable) -> Cube:
        cube = table.cube()
        if self.unpacked is None:
            return cube
        cells = self.unpacked(Samples([*cube[:4]], cube.weights))
        return Cube(*cells.columns(), cells.weights)  # type: ignore[arg-type, call-arg]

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

    def _add_details(self, readings: dict[Hashable, Reading], tables: Tables) -> None:
        cubes, in_order = tables.counted.cube().by_group(), tables.counted.in_order()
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
        self, readings: dict[Hashable, Reading], tables: Tables, table: KeyedTable
    ) -> None:
        amis = (cube := self._cube_of_features(table)).feature_amis()
        rival = tables.champions_features
        champions = None if rival is None else self._cube_of_features(rival).feature_amis()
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

    def readings(self, tables: Tables) -> list[Reading]:
        """One, or one for each group; worst first."""
        found, with_noise = tables.counted.group_scores(self.board), tables.with_noise
        totals = with_noise.read_each(Total()) if with_noise else {}
        found |= {x: (0.0, dict.fromkeys(self.board.names)) for x in totals if x not in found}
        readings: dict[Hashable, Reading] = {}
        for key, (total, scores) in found.items():
            reading = readings[key] = {"group": key} if tables.counted.has_groups else {}
            reading["total"] = total
            if with_noise:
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
        if tables.beside:
            gains = differences(tables.beside, self.board, self.options)
            for key, reading in readings.items():
                reading |= gains.get(key, NO_DIFFERENCE)
        if self.is_labelled:
            return list(readings.values())
        return sorted(readings.values(), key=lambda x: x["scores"][FEATURE_AMI.name] or 0)

    def worst_groups_first(self, by_model: Sequence[list[Reading]]) -> list[Reading]:
        """By the first model, with each group's models together."""
        readings = [reading for each in by_model for reading in each]
        groups = dict.fromkeys(reading.get("group") for reading in readings)
        ranks = {group: rank for rank, group in enumerate(groups)}
        return sorted(readings, key=lambda reading: ranks[reading.get("group")])
