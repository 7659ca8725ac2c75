"""A stream's distance from a reference distribution."""

import copy
import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from incremental_info._bins import Bins, checked_bins, labelled
from incremental_info._core.measures.divergences import DivergenceFormula
from incremental_info._core.measures.reference import Reference
from incremental_info._core.tables.scorers import ComparisonScorer
from incremental_info._core.tables.table import Reader
from incremental_info._data.distributions import checked_counts, checked_pseudocount
from incremental_info._data.types import State, Time, Times, Values, Weights
from incremental_info._measures.registry import (
    DIVERGENCES,
    check_options,
    find_measures,
    nats_per_unit,
)
from incremental_info._state import saving
from incremental_info._tables import BaseTable, Counts
from incremental_info._windows import Sliding, Window

_LAST_THOUSAND = Sliding(1000)


def _check_bin_numbers(labels: Iterable[Hashable], bins: Bins) -> None:
    allowed = {None, *range(len(bins.edges) + 1)}
    for label in labels:
        if label not in allowed:
            raise ValueError(
                f"with bins, the reference must count bin numbers, and {label!r} is none: "
                "use collections.Counter(bins(sample))"
            )


class Divergence(ComparisonScorer):
    """Divergences of a stream, p, from a reference, q, current after every sample.

    `reference` is a mapping of counts, which is copied, or a `Counts`, which is followed
    as it changes. With `bins`, numbers are binned, and the reference counts bin numbers.
    `pseudocount` is added on both sides to every label that either has; without one, a
    label that the reference lacks makes KL infinite. An update costs O(1).

    >>> divergence = Divergence({"a": 50, "b": 50}, window=Sliding(4))
    >>> divergence.update_many(["b", "b", "a", "a", "a"])
    >>> divergence.score("kl", base=2), divergence.score("total_variation")
    (0.188722, 0.25)
    """

    def __init__(
        self,
        reference: Mapping[Any, float] | Counts,
        *,
        window: Window = _LAST_THOUSAND,
        pseudocount: float = 0.0,
        bins: Bins | None = None,
    ) -> None:
        if not isinstance(reference, Counts):
            if not hasattr(reference, "items"):
                raise TypeError(
                    f"the reference must be a mapping of counts or a Counts, not a "
                    f"{type(reference).__name__}: count a sample with collections.Counter"
                )
            reference = checked_counts(reference, "the reference")
        if bins is not None:
            labels = reference.cells() if isinstance(reference, Counts) else reference
            _check_bin_numbers(labels, checked_bins(bins))
        self._start(reference, checked_pseudocount(pseudocount), bins, Counts(window))

    def _start(
        self,
        counts: dict[Hashable, float] | Counts,
        pseudocount: float,
        bins: Bins | None,
        table: BaseTable,
    ) -> None:
        self._settings = {"counts": counts, "pseudocount": pseudocount, "bins": bins}
        self._reference = Reference(counts, pseudocount)
        self._binner = None if bins is None else bins._label
        self._bind(table)

    def _readers(self, names: Iterable[str] | None, base: float | None) -> dict[str, Reader]:
        measures = find_measures(DIVERGENCES, names)
        check_options(measures, {} if base is None else {"base": base})
        unit = nats_per_unit(math.e if base is None else base)
        return {
            m.name: DivergenceFormula(m.name, self._reference, unit if m.option else 1)
            for m in measures
        }

    def _reader(self, name: str, base: float | None) -> Any:
        return self._readers([name], base)[name]

    def update_many(self, xs: Values, w: Weights = None, t: Times = None) -> None:
        """`update` for each sample, all or none, in O(samples)."""
        self._table._update_many(labelled([xs], self._settings["bins"]), w, t)

    def scores(
        self, measures: Iterable[str] | None = None, *, base: float | None = None
    ) -> dict[str, float]:
        """Several divergences at one moment, by default all six, at the cost of their `score`s."""
        readers = self._readers(measures, base)
        counts = self._settings["counts"]
        with self._table._guard, (counts if isinstance(counts, Counts) else self._table)._guard:
            return self._table._read_each(readers)

    def contributions(self, measure: str, *, base: float | None = None) -> dict[Any, float]:
        """Each label's term, largest first, in O(labels log labels).

        The terms add up to the score, or for "hellinger" to its square.

        >>> divergence = Divergence({"a": 1, "b": 1, "c": 2})
        >>> divergence.update_many(["a", "a", "a", "b"])
        >>> divergence.contributions("total_variation")
        {'a': 0.25, 'c': 0.25, 'b': 0.0}
        """
        terms = self._reader(measure, base).terms(self._table)
        return dict(sorted(terms.items(), key=lambda item: -item[1]))

    @property
    def unseen(self) -> float:
        """The share of the stream whose labels the reference lacks, in O(labels)."""
        return DivergenceFormula("unseen", self._reference, 1)(self._table)

    @property
    def total(self) -> float:
        """The weight of the stream that is counted now."""
        return self._table.total

    @property
    def late(self) -> int:
        """How many samples arrived too old for the window, and were left out."""
        return self._table.late

    @property
    def window(self) -> Window:
        """The `Sliding` or `Fading` over the stream, or None."""
        return self._table.window

    def advance(self, t: Time) -> None:
        """Move event time on to `t` without a sample, in O(1) for each sample that leaves."""
        self._table.advance(t)

    def __reduce__(self) -> tuple[Any, ...]:
        return saving.reduced(self, {**self._settings, "table": copy.copy(self._table)})

    def __setstate__(self, state: State) -> None:
        state = saving.unpickled("Divergence", state)
        self._start(state["counts"], state["pseudocount"], state["bins"], state["table"])

    def __repr__(self) -> str:
        return f"<Divergence: kl {self.score('kl'):.6g}, total {self.total:.12g}>"
