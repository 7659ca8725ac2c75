"""The run of `score`: feeds each model's counts, pausing wherever a reading is due."""

import sys
from collections.abc import Sequence
from datetime import timedelta
from functools import partial

import numpy as np

from incremental_info._cli.counting import Counting, Model
from incremental_info._cli.features import Features, packed
from incremental_info._cli.models import Reading, Readout
from incremental_info._cli.output import notice
from incremental_info._cli.periods import period_of
from incremental_info._cli.readings import ScorePrinter
from incremental_info._core.base.windowed import NEVER
from incremental_info._data.columns import Column
from incremental_info._data.rows import Rows
from incremental_info._data.types import Array
from incremental_info._reading.blocks import listed
from incremental_info._windows import Sliding

_MOST_EMPTY_PERIODS = 1000


class Run:
    def __init__(
        self,
        models: Sequence[Model],
        readout: Readout,
        printer: ScorePrinter,
        every: int | timedelta | None,
        zone: str | None,
        counting: Counting,
        *,
        each_period_alone: bool,
    ) -> None:
        self._each_period_alone, self._counting = each_period_alone, counting
        self.models, self._readout, self._printer = models, readout, printer
        self._every, self._zone = every, zone
        # The rows that some model could score, and all the rows.
        self._usable = self._read = 0
        self._belated, self._clock = 0, NEVER
        self._period: tuple[int, int] | None = None
        self._printed: tuple[int, int] | None = None

    def _rows_until_due(self, rows: Rows, done: int, clocks: Array | None) -> int:
        if isinstance(self._every, timedelta) and clocks is not None:
            self._enter_period_of(int(clocks[done]), self._every)
            return int(clocks.searchsorted((self._period or (0, 0))[1])) - done
        step = self._every if isinstance(self._every, int) else None
        return min(rows.length - done, step - self._usable % step) if step else rows.length

    def _enter_period_of(self, moment: int, length: timedelta) -> None:
        """Each period that ends before it is read at its last instant."""
        for empty_periods in range(_MOST_EMPTY_PERIODS + 1):
            if self._period is None or moment < self._period[1]:
                break
            self._clock = self._period[1] - 1
            self._print()
            self._period = period_of(self._period[1], length, self._zone)
            for model in self.models if self._each_period_alone else ():
                model.start_over()
            if empty_periods == _MOST_EMPTY_PERIODS:
                notice(f"a gap of over {_MOST_EMPTY_PERIODS:,} periods is shown only in part")
                self._period = None
        self._period = self._period or period_of(moment, length, self._zone)

    def add(self, rows: Rows, usable: Array) -> None:
        """`usable` says which of the block's rows these are."""
        by_time = isinstance(self._every, timedelta) and rows.times is not None
        clocks = np.maximum.accumulate(rows.times) if by_time and rows.times is not None else None
        places = np.flatnonzero(usable) if self._every else None
        done, read_before = 0, self._read
        while done < rows.length:
            size = self._rows_until_due(rows, done, clocks)
            part = rows if size == rows.length else rows.take(slice(done, done + size))
            if part.times is not None:
                self._clock = max(self._clock, int(part.times.max()))
                if self._period and (is_belated := part.times < self._period[0]).any():
                    self._belated += int(is_belated.sum())
                    part = part.where(~is_belated) if self._each_period_alone else part
            for model in self.models:
                model.add(part)
            if self._counting.features:
                self._add_features(part, self._counting.features)
            done, self._usable = done + size, self._usable + size
            if places is not None:
                self._read = read_before + int(places[done - 1]) + 1
            if isinstance(self._every, int) and self._usable % self._every == 0:
                self._print()
        self._read = read_before + len(usable)
        sys.stdout.flush()

    def _packed_rows(self) -> list[Column]:
        """Those that are in some model's window."""
        tables = (y for x in self.models for y in (x.tables.features, x.tables.champions_features))
        return [each.cube().true for each in tables if each and self._counting.packs_rows]

    def _add_features(self, rows: Rows, features: Features) -> None:
        with_values = features.repeated if self._counting.window else features.summed
        for own, codes in features.parts(rows, self._packed_rows):
            if self._counting.packs_rows:
                whole = own._replace(true=packed(codes))
                for model in self.models:
                    model.add_features(whole, lambda samples: samples)
            else:
                for model in self.models:
                    model.add_features(own, partial(with_values, codes=codes))

    def _readings_of(self, model: Model) -> list[Reading]:
        start: Reading = {"time": self._period[0] / 1e6} if self._period else {}
        start |= {"rows": model.rows, "skipped": self._read - model.rows}
        if len(self.models) > 1 or model.tables.counted.has_groups:
            start["model"] = model.name
        return [start | each for each in self._readout.readings(model.tables)]

    def _print(self) -> None:
        self._printed = self._usable, self._read
        for model in self.models:  # One that has stopped predicting must not keep its old score.
            model.move_clock(self._clock)
        self._printer.print(
            self._readout.worst_groups_first([*map(self._readings_of, self.models)])
        )

    def finish(self) -> None:
        window = self._counting.window
        if self._period and isinstance(window, Sliding) and window.size == self._every:
            self._clock = self._period[1] - 1  # The last period is scored alone, like the others.
        if self._printed != (self._usable, self._read):
            self._print()
        sys.stdout.flush()
        if self._belated:
            fate = "are left out" if self._each_period_alone else "count in that one"
            notice(
                f"{self._belated:,} of the rows came after a row of a later period, and "
                f"{fate}: sort the file by time, and look for a time that is far ahead"
            )
        if self._period and window is None:
            notice("each reading covers all rows so far; for its period alone, add that --window")
        for model in self.models:
            of = f"for {listed([model.name])}, " * (len(self.models) > 1)
            if (skipped := self._read - model.rows - self._belated * self._each_period_alone) > 0:
                notice(f"{of}skipped {skipped:,} of the rows for an empty label")
            if late := model.tables.counted.late:
                notice(f"{of}left out {late:,} of the rows as too late for the window")
            if model.unseen_noise:
                notice(
                    f"{of}no prediction is {listed(sorted(model.unseen_noise))}, as --noise has it"
                )
            if model.tables.counted.has_groups and not model.tables.counted.total:
                notice(f"{of}no group has any weight now, so there are no scores")
