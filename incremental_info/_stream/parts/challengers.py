"""The scores of the models that challenge a stream's own."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from msgspec import Struct

from incremental_info._comparison.differences import NO_DIFFERENCE, differences, with_interval
from incremental_info._core.tables.readers import OrNan, SampleCount
from incremental_info._data.columns import chained, constant, joined
from incremental_info._data.rows import has_label
from incremental_info._keyed.table import KeyedTable
from incremental_info._measures.registry import make_readers
from incremental_info._reports.scoreboard import Scoreboard
from incremental_info._stream.batch import Batch, Predictions
from incremental_info._stream.curve import FEATURES, Curve, Gauge
from incremental_info._stream.findings import Finding
from incremental_info._stream.parts.part import Part
from incremental_info._stream.samples import CLUSTER
from incremental_info._stream.settings import Settings
from incremental_info._stream.timeline import Stamps, Timeline
from incremental_info._windows import Fading

_ROWS_IN_ORDER = 5000
# By features, the interval of a difference comes from so many blocks, of so many rows at least.
_BLOCKS, _FEWEST_BLOCKS, _FEWEST_IN_A_BLOCK = 20, 4, 50


class Challenger(Struct):
    """One challenger's tables."""

    # Against the true labels, and against the champion's predictions.
    scored: KeyedTable
    agreement: KeyedTable
    # Each class by both predictions.
    beside: KeyedTable
    # The first row that brought its prediction apart from the champion's.
    apart_from: int | None = None

    @classmethod
    def of(cls, settings: Settings) -> "Challenger":
        window, has_versions = settings.window, bool(settings.model_version)
        return cls(
            KeyedTable.traced(window, has_versions=has_versions),
            KeyedTable.empty(window, has_versions=has_versions),
            KeyedTable.empty(window, has_versions=True, rows_in_order=_ROWS_IN_ORDER),
        )


class ChallengerState(Struct):
    """The tables of each challenger."""

    by_name: dict[str, Challenger]


def _merged(one: Predictions, other: Predictions, name: str) -> Predictions:
    stamps = [(x.rows, x.times, x.all_weights()) for x in (one.stamps, other.stamps)]
    both = Predictions(
        chained([one.true, other.true]),
        chained([one.pred, other.pred]),
        {name: chained([one.side_labels[name], other.side_labels[name]])},
        Stamps(*map(np.concatenate, zip(*stamps, strict=True))),
        np.append(one.predicted_at, other.predicted_at),
        one.versions
        and chained([one.versions, other.versions or constant(None, len(other.predicted_at))]),
    )
    return both.take(np.argsort(both.stamps.rows, kind="stable"))


def _own_rows(
    name: str,
    rows: Predictions,
    met: Predictions | None,
    apart_from: int | None,
    settings: Settings,
) -> Predictions:
    """A row that it has no prediction for weighs nothing, and keeps its place in the window.

    Once it has logged on rows of its own, its prediction may yet come, and takes that place then.
    """
    if apart_from is not None:
        rows = rows.where(has_label(rows.side_labels[name]) | (rows.stamps.rows < apart_from))
    rows = rows if met is None else _merged(rows, met, name)
    is_left_out = ~has_label(own := rows.side_labels[name])
    if settings.noise:
        is_left_out |= settings.is_noise(own) | settings.is_noise(rows.pred)
    return rows.leaving_out(is_left_out)


class Challengers(Part[ChallengerState]):
    """Scores each challenger, alone and against the champion."""

    name = "challengers"

    def _start(self) -> None:
        settings, window = self.settings, self.settings.window
        self.state = ChallengerState({x: Challenger.of(settings) for x in settings.challengers})
        measures = ["nmi"] if isinstance(window, Fading) else ["nmi", "ari"]
        self._agreement_board = Scoreboard(measures, settings.options, window, lenient=True)
        ((self._measure, reader),) = make_readers(
            [settings.board.headline], settings.options
        ).items()
        self._reader = OrNan(reader)

    def curves(self) -> Iterable[Curve]:
        names = self.settings.challengers if self.settings.labelled else ()
        return [Curve(self._measure, model=name) for name in names]

    def _score(self, name: str, each: Challenger, rows: Predictions, timeline: Timeline) -> None:
        own = rows.side_labels[name]
        versions = rows.versions if self.settings.model_version else None
        readers = {Curve(self._measure, model=name): self._reader}
        timeline.feed(
            each.scored, each.scored.variables(rows.true, own, versions), rows.stamps, readers
        )
        variables = each.beside.variables(rows.true, joined([rows.pred, own]), versions)
        timeline.feed(each.beside, variables, rows.stamps, {})

    def add(self, batch: Batch) -> Iterable[Finding]:
        for name, each in self.state.by_name.items():
            met = batch.met and batch.met.where(has_label(batch.met.side_labels[name]))
            if met and each.apart_from is None and len(met.predicted_at):
                each.apart_from = int(met.stamps.rows[0])
            rows = _own_rows(name, batch.predicted, met, each.apart_from, self.settings)
            variables = each.agreement.variables(rows.pred, rows.side_labels[name], rows.versions)
            batch.timeline.feed(each.agreement, variables, rows.stamps, {})
            if self.settings.labelled:
                met = met and met.where(has_label(met.true))
                self._score(
                    name,
                    each,
                    _own_rows(name, batch.scored, met, each.apart_from, self.settings),
                    batch.timeline,
                )
        return ()

    def _tables(self) -> Iterable[KeyedTable]:
        return [y for x in self.state.by_name.values() for y in (x.scored, x.agreement, x.beside)]

    def _by_features(self, name: str) -> tuple[float | None, dict[str, float | None]]:
        """Its score, and its difference."""
        from scipy.special import stdtrit

        if window := self._inputs.window():
            window = window.take(np.flatnonzero(has_label(window.column((name,)))))
        if not (rows := window) or (champion := rows.ami()) is None:
            return None, NO_DIFFERENCE
        own = rows.with_labels({CLUSTER: rows.labels[name,]})
        score, half_width = own.ami() or 0, None
        if (count := min(_BLOCKS, len(rows) // _FEWEST_IN_A_BLOCK)) >= _FEWEST_BLOCKS:
            blocks = np.arange(len(rows)) * count // len(rows)
            spread = (own.amis_of_parts(blocks) - rows.amis_of_parts(blocks)).std(ddof=1)
            half_width = float(stdtrit(count - 1, 0.975) * spread / np.sqrt(count))
        return score, with_interval(score - champion, half_width)

    def _entry(self, name: str, each: Challenger) -> dict[str, Any]:
        settings, (score, gain) = self.settings, self._by_features(name)
        if settings.labelled:
            total, scores = each.scored.total, each.scored.scores(settings.board)
            gain = differences(each.beside, settings.board, settings.options).get(
                None, NO_DIFFERENCE
            )
        else:
            total, scores = each.agreement.total, each.agreement.scores(settings.board)
        return {
            "total": total,
            "scores": {**scores, **({FEATURES.text: score} if settings.features else {})},
            "agreement": {"nmi": None, "ari": None, **each.agreement.scores(self._agreement_board)},
            **gain,
        }

    def gauge(self, curve: Curve) -> Gauge | None:
        if curve.owners != "challenger":
            return None
        found, wanted = Gauge(), curve.quantity
        for name, each in self.state.by_name.items():
            entry = self._entry(name, each)
            values = {"weight": entry["total"], **entry["scores"]}
            values |= {f"agreement_{x}": value for x, value in entry["agreement"].items()}
            if wanted not in values and self.settings.labelled:
                values |= each.scored.scores(
                    Scoreboard([wanted], self.settings.options, None, lenient=True)
                )
            found[name,] = values.get(wanted), each.agreement.read_each(SampleCount())[None]
        return found

    def summary(self) -> dict[str, Any]:
        return {"challengers": {x: self._entry(x, each) for x, each in self.state.by_name.items()}}

    def _adopt(self, saved: ChallengerState, then: Settings) -> None:
        own = self.state.by_name
        own |= {name: each for name, each in saved.by_name.items() if name in own}
