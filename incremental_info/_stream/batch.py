"""Rows that count, as the parts get them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np

from incremental_info._data.columns import Column
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.types import Array, Integers
from incremental_info._stream.findings import Finding
from incremental_info._stream.samples import Coded, Pairs, Sample
from incremental_info._stream.timeline import Stamps, Timeline


class Predictions(NamedTuple):
    """At most one for each row of the batch, in order."""

    # None where the label is not known.
    true: Column
    pred: Column
    # The group, and each challenger's prediction.
    side_labels: Mapping[str, Column]
    stamps: Stamps
    # The row that brought the prediction, which may be long before that of its label.
    predicted_at: Integers
    # As a column names them or, for scored rows, as sudden changes of the table suggest.
    versions: Column | None = None

    def take(self, places: Array | slice) -> Self:
        return type(self)(
            self.true.take(places),
            self.pred.take(places),
            {name: each.take(places) for name, each in self.side_labels.items()},
            self.stamps.take(places),
            self.predicted_at[places],
            self.versions and self.versions.take(places),
        )

    def where(self, wanted: Array) -> Self:
        return self if wanted.all() else self.take(np.flatnonzero(wanted))

    def leaving_out(self, is_left_out: Array) -> Self:
        """Such a row weighs nothing, and keeps its place in the window."""
        if not is_left_out.any():
            return self
        weights = self.stamps.all_weights() * ~is_left_out
        return self._replace(stamps=self.stamps._replace(weights=weights))

    def with_weight(self) -> Self:
        return self if self.stamps.weights is None else self.where(self.stamps.weights > 0)


Kind = TypeVar("Kind", bound=Sample, covariant=True)


@dataclass(frozen=True)
class Evidence(Generic[Kind]):
    """The rows that have weight, as evidence on the model."""

    sample: Kind
    stamps: Stamps
    # The rows at which a new numbering seems to begin.
    changes: list[int]


class Assignments(NamedTuple):
    """The rows that should have a cluster, and whether each lacks one."""

    stamps: Stamps
    is_unassigned: Array


class Batch(NamedTuple):
    """Some consecutive rows, in each of the forms that the parts need."""

    timeline: Timeline
    # The rows with a prediction, and their features.
    predicted: Predictions
    features: Mapping[str, MixedColumn]
    # Empty unless a column of text is named.
    texts: list[str]
    # The same rows as they are scored: those with a named noise label weigh nothing.
    assigned: Predictions
    assignments: Assignments
    # The pairs that these rows complete; without labels, the predictions again.
    scored: Predictions
    # Challengers' predictions that have only now met the champion's, on another row.
    met: Predictions | None
    # The rows between false alarms that each detector is to aim at.
    run_length: float
    # Without labels, the pairs all have the class None.
    pairs: Evidence[Pairs]
    # None without features, and until their bins are set.
    inputs: Evidence[Coded] | None
    # What the parts before have found in these rows.
    found: list[Finding]

    def evidence(self, *, by_features: bool) -> Evidence[Sample] | None:
        judged = self.inputs if by_features else self.pairs
        return judged if judged and len(judged.sample) else None
