"""Counts the rows of `score` for one column of predictions."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from incremental_info._cli.audit import Audit
from incremental_info._cli.features import Features
from incremental_info._cli.models import AnyTable, Tables
from incremental_info._cli.texts import TextSample
from incremental_info._data.columns import Column, joined
from incremental_info._data.recent_labels import RecentLabels
from incremental_info._data.rows import Rows, has_label
from incremental_info._data.samples import Samples
from incremental_info._data.types import Array
from incremental_info._data.vectors import Vectors
from incremental_info._groups import Grouped
from incremental_info._measures.dependence import ROWS_JUDGED
from incremental_info._reading.blocks import InputError, shown
from incremental_info._tables import Contingency
from incremental_info._windows import Fading, Sliding, Window

_ROWS_FOR_FADING = 1000
_FEW_VERSIONS, _FEWEST_IN_A_VERSION = 100, 3


class Counting(NamedTuple):
    """How every model of a run is counted."""

    window: Window
    by: str | None
    version: str | None
    noise: Collection[str]
    is_labelled: bool
    is_audited: bool
    # Whether the latest rows are kept, which show an interval how far neighbours are alike.
    keeps_order: bool
    features: Features | None
    text: str | None = None

    def table(self, samples_a_row: int = 1) -> AnyTable:
        window = self.window
        if isinstance(window, Sliding) and isinstance(window.size, int):
            window = Sliding(min(window.size * samples_a_row, 2**53))
        return Grouped(window) if self.by else Contingency(window)

    def table_of_features(self) -> AnyTable | None:
        """AMI needs whole counts, so the latest rows stand for a window that fades."""
        window = Sliding(_ROWS_FOR_FADING) if isinstance(self.window, Fading) else self.window
        return self._replace(window=window).table(self.features.count) if self.features else None


class Model:
    """One column of predictions.

    Noise keeps its place in the window, and weighs nothing; and so does a row of the champion's
    that a challenger has not predicted.
    """

    def __init__(self, name: str, counting: Counting, *, is_challenger: bool) -> None:
        self.name, self._counting, self._is_challenger = name, counting, is_challenger
        self.unseen_noise, self.rows = set(counting.noise), 0
        self._versions: set[object] = set()
        self.start_over()

    def start_over(self) -> None:
        counting, is_challenger = self._counting, self._is_challenger
        is_paired = is_challenger and counting.is_labelled
        self.tables = Tables(
            counting.table(),
            with_noise=counting.table() if counting.noise else None,
            recent=RecentLabels(ROWS_JUDGED) if counting.keeps_order else None,
            features=counting.table_of_features(),
            beside=counting.table() if is_paired else None,
            recent_beside=RecentLabels(ROWS_JUDGED) if is_paired else None,
            champions_features=counting.table_of_features()
            if is_challenger and not is_paired
            else None,
            texts=TextSample(counting.window) if counting.text else None,
        )
        self.audit = Audit(counting.window) if counting.is_audited else None

    def _is_noise(self, pred: Column) -> Array:
        return pred.matches(self._counting.noise.__contains__)

    def _samples(self, rows: Rows, pred: Column, weights: Array | None) -> Samples:
        by, version = self._counting.by, self._counting.version
        keys = [rows.features[by].labels()] if by else []
        pred = joined([rows.features[version].labels(), pred]) if version else pred
        return Samples([*keys, rows.true, pred], weights, rows.times)

    def samples_of(self, rows: Rows) -> tuple[Samples, Samples, Column]:
        """The rows as they count, and with their noise; and its own predictions."""
        pred, weights = (
            rows.features[self.name].labels() if self._is_challenger else rows.pred,
            rows.weights,
        )
        if not (predicted := has_label(pred)).all():
            weights = predicted * (1.0 if weights is None else weights)
        with_noise = self._samples(rows, pred, weights)
        if not self._counting.noise:
            return with_noise, with_noise, pred
        is_noise = self._is_noise(pred)
        self.unseen_noise -= pred.take(np.flatnonzero(is_noise)).counts().keys()
        return (
            with_noise._replace(weights=~is_noise * (1.0 if weights is None else weights)),
            with_noise,
            pred,
        )

    def _add_beside(self, rows: Rows, pred: Column, weights: Array | None) -> None:
        tables = self.tables
        weights = ~self._is_noise(rows.pred) * (1.0 if weights is None else weights)
        samples = self._samples(rows, joined([rows.pred, pred]), weights)
        _add(tables.beside, samples, tables.recent_beside)
        tables.weights += weights.sum(), weights @ weights

    def _check_versions(self, name: str, rows: Rows) -> None:
        """A version of a row or two scores 1, whatever it predicts."""
        self._versions.update(rows.features[name].labels().counts())
        if (
            len(self._versions) > max(_FEW_VERSIONS, self.rows / _FEWEST_IN_A_VERSION)
            and not self._is_challenger
        ):
            raise InputError(
                f"column {shown(name)} has {len(self._versions):,} values in {self.rows:,} rows, "
                "so it holds ids or times: give --model-version the column of the model's version"
            )

    def add(self, rows: Rows) -> None:
        (samples, with_noise, pred), tables = self.samples_of(rows), self.tables
        self.rows += int(has_label(pred).sum())
        if version := self._counting.version:
            self._check_versions(version, rows)
        _add(tables.counted, samples, tables.recent)
        _add(tables.with_noise, with_noise)
        if tables.beside is not None:
            self._add_beside(rows, pred, samples.weights)
        if self.audit:
            self.audit.add(samples)
        if tables.texts:
            self._add_texts(tables.texts, rows, pred, samples.weights)

    def _add_texts(
        self, texts: TextSample, rows: Rows, pred: Column, weights: Array | None
    ) -> None:
        counting = self._counting
        places = np.arange(rows.length) if weights is None else np.flatnonzero(weights)

        def listed(name: str | None) -> list[Any]:
            return (
                rows.features[name].labels().take(places).listed() if name else [None] * len(places)
            )

        clusters = pred.take(places).listed()
        if counting.version:
            pairs = zip(clusters, listed(counting.version), strict=True)
            clusters = [f"{cluster} of {version}" for cluster, version in pairs]
        texts.add(listed(counting.by), clusters, listed(counting.text))

    def add_features(self, rows: Rows, codes: Vectors, features: Features) -> None:
        own = self.samples_of(rows)[0]
        with_values = features.repeated if self._counting.window else features.summed
        _add(self.tables.features, with_values(own, codes, -2))
        if self.tables.champions_features is not None:
            champions = self._samples(rows, rows.pred, own.weights)
            _add(self.tables.champions_features, with_values(champions, codes, -2))

    def move_clock(self, time: int) -> None:
        for table in vars(self.tables).values():
            if isinstance(table, AnyTable) and table._timed:
                table._move_clock(time)
        if self.audit:
            self.audit.move_clock(time)


def _add(table: AnyTable | None, samples: Samples, recent: RecentLabels | None = None) -> None:
    if table is not None:
        table._add_samples(samples if table._timed else samples._replace(times=None))
    if recent is not None:
        counted = (
            np.arange(samples.length)
            if samples.weights is None
            else np.flatnonzero(samples.weights)
        )
        recent.add(joined(samples.take(counted[-ROWS_JUDGED:]).columns()))
