"""What a monitor compares a column or a relation with."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from incremental_info._data.columns import Column
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.recent_labels import RecentLabels
from incremental_info._data.types import Array, Floats, State
from incremental_info._profiling.binner import Binner
from incremental_info._profiling.profile import Profile
from incremental_info._profiling.relation import COARSE_BINS, JointBinner, relation_name
from incremental_info._profiling.survey import BINS, ColumnType, Survey

# The kind of a column whose labels are taken as they come.
PREDICTIONS = "predictions"
_ROWS_IN_ORDER = 65_536


def _binning_of(survey: Survey, kind: str | None, *, in_relation: bool) -> ColumnType:
    if kind == PREDICTIONS:
        aliases = survey.column_type(BINS, "labels").binner.aliases
        booleans = {word: label for word, label in aliases.items() if word in ("false", "true")}
        return ColumnType(Binner.of_predictions(booleans))
    return survey.column_type(COARSE_BINS if in_relation else BINS, kind)


class Values(NamedTuple):
    """Some rows of a sample."""

    columns: Mapping[str, MixedColumn]
    weights: Floats | None = None
    # Gives how many of them are only padding, with nothing in any column.
    blank_rows: Callable[[], int] = lambda: 0


class References(NamedTuple):
    """The references that one sample gives."""

    by_name: dict[str, "Reference"]
    # The columns whose whole numbers were binned.
    binned_integers: list[str]


def says_nothing(values: Sequence[MixedColumn]) -> Array | None:
    """The rows that lack the key of any of these columns; None if there are none."""
    masks = [each.absent for each in values if each.absent is not None]
    return np.logical_or.reduce(masks) if masks else None


class Reference:
    """A profile, with the first rows in order for the detector to learn from."""

    def __init__(self, binner: Binner | JointBinner) -> None:
        self.binner = binner
        self.profile = Profile(binner if isinstance(binner, Binner) else Binner())
        # Unweighted, and in order: these show how much the column normally varies.
        self.rows: Counter[Hashable] = Counter()
        self.latest = RecentLabels(_ROWS_IN_ORDER)

    @property
    def counts(self) -> dict[Hashable, float]:
        return self.profile.counts

    def labels(self, values: Sequence[MixedColumn]) -> Column:
        return self.binner.column(*values)

    def weights(
        self, values: Sequence[MixedColumn], labels: Column, weights: Floats | None
    ) -> Floats | None:
        """The weights, with 0 for the rows that say nothing."""
        missing = None if self.profile.binner.counts_missing else labels.missing()
        for silent in (says_nothing(values), missing):
            if silent is not None and silent.any():
                weights = np.where(silent, 0.0, 1.0 if weights is None else weights)
        return weights

    def add(self, values: Sequence[MixedColumn], weights: Floats | None = None) -> None:
        labels = self.labels(values)
        weights = self.weights(values, labels, weights)
        self.profile.add(labels, weights)
        labels = labels if weights is None else labels.take(np.flatnonzero(weights))
        self.rows.update({x: n for x, n in labels.counts().items() if x in self.counts})
        self.latest.add(labels)

    @classmethod
    def of(
        cls,
        blocks: Callable[[], Iterable[Values]],
        wanted: Iterable[tuple[str, ...]],
        kinds: Mapping[str, str],
    ) -> References:
        """For each column or pair of columns that has values. `blocks` can be read again."""
        surveys: dict[str, Survey] = {}
        for block in blocks():
            for name, column in block.columns.items():
                surveys.setdefault(name, Survey(name)).see(column)
        filled = {name for name, each in surveys.items() if each.numbers + each.texts}
        binnings = {
            names: [
                _binning_of(surveys[x], kinds.get(x), in_relation=len(names) > 1) for x in names
            ]
            for names in wanted
            if filled.issuperset(names)
        }
        sides = {names: [cls(x.binner) for x in each] for names, each in binnings.items()}
        relations = {names: each for names, each in sides.items() if len(each) > 1}
        _count(
            blocks, [(x, (n,)) for ns, xs in relations.items() for n, x in zip(ns, xs, strict=True)]
        )
        found = {names: each[0] for names, each in sides.items()}
        for names, each in relations.items():
            binners = [side.profile.binner for side in each]
            found[names] = cls(JointBinner.of(binners, [side.counts for side in each]))
        _count(blocks, [(reference, names) for names, reference in found.items()])
        binned = (
            name
            for names, each in binnings.items()
            for name, binning in zip(names, each, strict=True)
            if binning.has_binned_integers
        )
        by_name = {relation_name(names): x for names, x in found.items() if x.counts}
        return References(dict(by_name), list(dict.fromkeys(binned)))

    def _state(self) -> State:
        counts = {"counts": list(self.counts.items()), "rows": list(self.rows.items())}
        return {"binner": self.binner.to_state(), **counts}

    @classmethod
    def _from_state(cls, state: State) -> Self:
        """Without its latest rows."""
        kind = JointBinner if "sides" in state["binner"] else Binner
        reference = cls(kind.from_state(state["binner"]))
        reference.counts.update(state["counts"])
        reference.rows.update(dict(state["rows"]))
        return reference


def _count(
    blocks: Callable[[], Iterable[Values]], references: list[tuple[Reference, tuple[str, ...]]]
) -> None:
    for block in blocks() if references else ():
        for reference, names in references:
            reference.add([block.columns[name] for name in names], block.weights)
            if reference.profile.missing and (padding := block.blank_rows()):
                reference.profile.add_missing(-padding)
                reference.rows -= Counter({None: padding})
