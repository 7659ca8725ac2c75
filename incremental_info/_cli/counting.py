"""Counts the rows of `score` for one column of predictions."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

from incremental_info._cli.audit import Audit
from incremental_info._cli.features import Features
from incremental_info._cli.models import Tables
from incremental_info._cli.texts import TextSample
from incremental_info._data.columns import Column, joined
from incremental_info._data.rows import Rows, has_label
from incremental_info._data.samples import Samples
from incremental_info._data.types import Array
from incremental_info._keyed.table import KeyedTable
from incremental_info._measures.dependence import ROWS_JUDGED
from incremental_info._reading.blocks import InputError, shown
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

    @property
    def packs_rows(self) -> bool:
        """Whether a window holds sparse rows whole, and not a sample for each feature."""
        return bool(self.window and self.features and self.features.are_sparse)

    def table(self, samples_a_row: int = 1, *, keeps_order: bool = False) -> KeyedTable:
        window = self.window
        if isinstance(window, Sliding) and isinstance(window.size, int):
            window = Sliding(min(window.size * samples_a_row, 2**53))
        return KeyedTable.empty(
            window,
            has_groups=bool(self.by),
            has_versions=bool(self.version),
            rows_in_order=ROWS_JUDGED * keeps_order,
        )

    def table_of_features(self) -> KeyedTable | None:
        """AMI needs whole counts, so the latest rows stand for a window that fades."""
        window = Sliding(_ROWS_FOR_FADING) if isinstance(self.window, Fading) else self.window
        if not self.features:
            return None
        return self._replace(window=window).table(1 if self.packs_rows else self.features.count)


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
            counting.table(keeps_order=counting.keeps_order),
            with_noise=counting.table() if counting.noise else None,
            features=counting.table_of_features(),
            beside=counting.table(keeps_order=True) if is_paired else None,
            champions_features=counting.table_of_features()
            if is_challenger and not is_paired
            else None,
            texts=TextSample(counting.window) if counting.text else None,
        )
        self.audit = Audit(counting.window) if counting.is_audited else None

    def _is_noise(self, pred: Column) -> Array:
        return pred.matches(self._counting.noise.__contains__)

    def _samples(self, rows: Rows, pred: Column, weights: Array | None) -> Samples:
        names = filter(None, (self._counting.by, self._counting.version))
        keys = [rows.features[name].labels() for name in names]
        return Samples([*keys, rows.true, pred], weights, rows.times)

    def samples_of(self, rows: Rows) -> tuple[Samples, Samples, Column]:
        """The rows as they count, and with their noise; and its own predictions."""
        pred = rows.features[self.name].labels() if self._is_challenger else rows.pred
        weights = rows.weights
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
        tables.counted.add(samples)
        if tables.with_noise:
            tables.with_noise.add(with_noise)
        if tables.beside:
            weights = ~self._is_noise(rows.pred) * (
                1.0 if samples.weights is None else samples.weights
            )
            tables.beside.add(self._samples(rows, joined([rows.pred, pred]), weights))
        if self.audit:
            self.audit.add(tables.counted.as_stored(samples))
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

    def add_features(self, rows: Rows, with_values: Callable[[Samples], Samples]) -> None:
        """Each row that has weight counts once."""
        (own, _, pred), tables = self.samples_of(rows), self.tables
        weights = None if own.weights is None else (own.weights > 0).astype(float)
        for table, clusters in ((tables.features, pred), (tables.champions_features, rows.pred)):
            if table:
                table.add(with_values(self._samples(rows, clusters, weights)))

    def move_clock(self, time: int) -> None:
        for table in vars(self.tables).values():
            if isinstance(table, KeyedTable):
                table._move_clock(time)
        if self.audit:
            self.audit.move_clock(time)
