"""The name of something that is read as the rows come."""

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from incremental_info._measures.registry import (
    DIVERGENCES,
    FEATURE_AMI,
    PAIR_MEASURES,
    SCORES,
    Measure,
)
from incremental_info._reports.text import printable

COLUMN_GAUGES = {
    "excess": DIVERGENCES["js"]._replace(
        title="Jensen-Shannon divergence from the reference, less what chance gives"
    ),
    "unseen": Measure("unseen", "Share of the window whose labels the reference lacks"),
    "autocorrelation": Measure("autocorrelation", "Estimated autocorrelation at lag 1"),
}
LOSS = Measure(
    "loss", "Information lost per row, against the other groups", -math.inf, math.inf, False
)
_OTHERS = {"loss": LOSS, "unassigned": Measure("unassigned", "Share of rows without a cluster")}
# As Prometheus has them.
_OTHER_NAMES = {"window_weight": "total", "silence_seconds": "silence"}


# Values, and the rows behind each. The key is empty, or holds a group or a challenger.
Gauge = dict[tuple[Hashable, ...], tuple[float | None, float]]


class Curve(NamedTuple):
    """A time series, such as "nmi" or "js:price"."""

    measure: str
    # The column of a divergence, and the challenger whose score it is.
    column: str | None = None
    model: str | None = None

    @property
    def text(self) -> str:
        """As rules and the history spell it."""
        if self.column is not None:
            return f"{self.measure}:{self.column}"
        return self.measure if self.model is None else f"{self.measure} of {self.model}"

    @property
    def owners(self) -> str | None:
        """ "group" or "challenger", if each of those has a value of its own."""
        prefix = self.measure.partition("_")[0]
        return prefix if prefix in ("group", "challenger") else None

    @property
    def quantity(self) -> str:
        """The measure, whoever it is of."""
        return self.measure.partition("_")[2] if self.owners else self.measure

    @property
    def definition(self) -> Measure | None:
        """None for a plain count."""
        if self.column is not None:
            return (DIVERGENCES | COLUMN_GAUGES)[self.measure]
        return SCORES.get(self.quantity.removeprefix("agreement_")) or _OTHERS.get(self.quantity)

    @property
    def is_score(self) -> bool:
        return self.column is None and self.measure in SCORES

    @property
    def is_of_pairs(self) -> bool:
        return self.column is None and self.measure in PAIR_MEASURES

    @property
    def is_gauge(self) -> bool:
        """Whether no table traces it, so that the stream must stop for it to be read."""
        is_of_column = self.column is not None and self.measure in COLUMN_GAUGES
        return bool(self.owners) or is_of_column or self in (GROUPS, PENDING)

    @property
    def needs_rows(self) -> bool:
        """Whether it says little of a window that holds few."""
        return self.quantity not in ("total", "weight", "groups", "pending", "new_clusters")


SILENCE, CLUSTERS, TOTAL = Curve("silence"), Curve("clusters"), Curve("total")
CLUSTER_ENTROPY, NEW_CLUSTERS = Curve("cluster_entropy"), Curve("new_clusters")
UNASSIGNED = Curve("unassigned")
FEATURES, GROUPS, PENDING = Curve(FEATURE_AMI.name), Curve("groups"), Curve("pending")


def curves_for_rules(
    scores: Sequence[str], columns: Iterable[str], has_groups: bool, has_challengers: bool
) -> list[Curve]:
    of_groups = [f"group_{name}" for name in (*scores, "weight", "loss")]
    of_rivals = [f"challenger_{x}" for x in (*scores, "weight", "agreement_nmi", "agreement_ari")]
    names = [*scores, *[*of_groups, GROUPS.measure] * has_groups, *of_rivals * has_challengers]
    counts = CLUSTERS, NEW_CLUSTERS, CLUSTER_ENTROPY, UNASSIGNED, TOTAL, PENDING, SILENCE
    of_columns = (Curve(name, x) for x in columns for name in (*DIVERGENCES, *COLUMN_GAUGES))
    return [*map(Curve, names), *counts, *of_columns]


def find_curve(text: str, among: Iterable[Curve]) -> Curve:
    """Whatever its case, unless two columns differ in nothing else."""
    measure, colon, column = text.partition(":")
    measure = measure.strip().lower().removeprefix("incremental_info_")
    name = _OTHER_NAMES.get(measure, measure) + colon + column.strip()
    curves = {each.text: each for each in among}
    alike = [each for each in curves if each.casefold() == name.casefold()]
    if name in curves or len(alike) == 1:
        return curves[name if name in curves else alike[0]]
    plain = [each.text for each in curves.values() if each.column is None and not each.owners]
    plain += sorted({f"any score after {x.owners}_" for x in curves.values() if x.owners})
    columns = list(dict.fromkeys(x.column for x in curves.values() if x.column is not None))
    raise ValueError(
        f"{text!r} is not a name here; choose from {', '.join(plain)}, "
        f"or one of {', '.join([*DIVERGENCES, *COLUMN_GAUGES])} with a column, as in "
        f"{', '.join(Curve('js', printable(column)).text for column in columns[:20])}"
    )
