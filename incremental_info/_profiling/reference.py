"""What a monitor compares a column or a relation with."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Self

import numpy as np

from incremental_info._data.columns import Column
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.recent_labels import RecentLabels
from incremental_info._data.types import Array, Floats, State
from incremental_info._profiling.binner import Binner
from incremental_info._profiling.profile import Profile
from incremental_info._profiling.relation import COARSE_BINS, JointBinner
from incremental_info._profiling.survey import BINS, Nature, Survey

# The kind of a column whose labels are taken as they come.
PREDICTIONS = "predictions"
_ROWS_IN_ORDER = 65_536


def nature_of(survey: Survey, kind: str | None, *, in_relation: bool) -> Nature:
    if kind == PREDICTIONS:
        aliases = survey.nature(BINS, "labels").binner.aliases
        booleans = {word: label for word, label in aliases.items() if word in ("false", "true")}
        return Nature(Binner(aliases=booleans, is_verbatim=True))
    return survey.nature(COARSE_BINS if in_relation else BINS, kind)


def says_nothing(values: Sequence[MixedColumn]) -> Array | None:
    """The rows that lack the key of any of these columns; None if there are none."""
    masks = [each.absent for each in values if each.absent is not None]
    return np.logical_or.reduce(masks) if masks else None


class Reference:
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
        missing = labels.missing() if self.profile.binner.is_verbatim else None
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

    def take_back_missing(self, rows: int) -> None:
        self.profile.add_missing(-rows)
        self.rows -= Counter({None: rows})

    def state(self) -> State:
        return {"binner": self.binner.state(), "counts": list(self.counts.items())}

    @classmethod
    def from_state(cls, state: State) -> Self:
        kind = JointBinner if "sides" in state["binner"] else Binner
        reference = cls(kind.from_state(state["binner"]))
        reference.counts.update(state["counts"])
        return reference
