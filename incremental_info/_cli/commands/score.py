"""`incremental-info score`."""

import sys
from pathlib import Path
from typing import Any

import click
import numpy as np

from incremental_info._cli import options
from incremental_info._cli.audit import Audit
from incremental_info._cli.notices import notice_chance
from incremental_info._cli.output import ScorePrinter, notice, with_progress
from incremental_info._cli.plot import Curves, plot_path, write_plot
from incremental_info._data.samples import Samples
from incremental_info._data.types import Array
from incremental_info._reading.rows import Columns, RowReader
from incremental_info._reports.scoreboard import Scoreboard
from incremental_info._sources.files import naming, open_input, read_blocks, refuse_faults
from incremental_info._state.atomic_write import write_atomically
from incremental_info._tables import Contingency
from incremental_info._windows import Fading, Sliding, goes_by_time

# Where all 21 measures would not fit.
_HEADLINE = ["nmi", "ami", "homogeneity", "completeness", "ari"]


class _Run:
    """Feeds a table, pausing wherever a reading is due."""

    def __init__(
        self,
        table: Contingency,
        board: Scoreboard,
        printer: ScorePrinter,
        every: int | None,
        curves: Curves | None,
    ) -> None:
        self.table, self._board, self._printer = table, board, printer
        self._every, self._curves = every, curves
        self.rows = self.skipped = 0
        self._printed: tuple[int, int] | None = None

    def add(self, samples: Samples, places: Array | None, block_length: int) -> None:
        done, skipped_before = 0, self.skipped
        while done < samples.length:
            steps = [step for step in (self._every, self._curves and self._curves.step) if step]
            size = min([samples.length - done, *(step - self.rows % step for step in steps)])
            self.table._add_samples(samples.take(slice(done, done + size)))
            done += size
            self.rows += size
            if places is not None:
                self.skipped = skipped_before + int(places[done - 1]) + 1 - done
            if self._every and self.rows % self._every == 0:
                self._print()
            if self._curves and self.rows % self._curves.step == 0:
                self._curves.add(self.rows, self._board.read(self.table))
        self.skipped = skipped_before + block_length - samples.length
        sys.stdout.flush()

    def _print(self) -> None:
        self._printed = self.rows, self.skipped
        counts = {"rows": self.rows, "skipped": self.skipped, "total": self.table.total}
        self._printer.print({**counts, "scores": self._board.read(self.table)})

    def finish(self) -> None:
        if self._printed != (self.rows, self.skipped):
            self._print()
        if self._curves:
            self._curves.add(self.rows, self._board.read(self.table))
        sys.stdout.flush()
        if self.skipped:
            notice(f"skipped {self.skipped:,} of the rows for an empty label")
        if self.table.late:
            notice(f"left out {self.table.late:,} of the rows as too late for the window")
        if "nmi" in self._board.names:
            notice_chance(self.table)


@click.command()
@click.argument("file")
@click.option("--true", required=True, metavar="COL", help="The column of true labels.")
@click.option("--pred", required=True, metavar="COL", help="The column of predicted labels.")
@options.measures
@options.weights_and_windows
@click.option("--every", type=click.IntRange(1), metavar="N", help="Print after every N rows.")
@click.option("--check", is_flag=True, help="Fail unless the batch versions give the same scores.")
@click.option("--plot", type=plot_path, metavar="OUT", help="Draw the run, as .png or .svg.")
@options.save
@options.output_format
@options.encoding
def score(
    file: str,
    true: str,
    pred: str,
    measures: list[str] | None,
    weight: str | None,
    time: str | None,
    sliding: Sliding | None,
    fading: Fading | None,
    every: int | None,
    check: bool,
    plot: Path | None,
    save: Path | None,
    form: str,
    encoding: str | None,
    **settings: Any,
) -> None:
    """Score predicted labels against true ones.

    FILE is CSV, TSV or JSON Lines, gzipped or not, or Parquet; - is standard input.
    """
    window = options.choose_window(sliding, fading, time)
    time_format = options.time_format(settings)
    options.refuse_overwriting(file, save, plot)
    if time and not goes_by_time(window):
        notice("--time has no effect without a duration, such as --window 5min")
    board = Scoreboard(measures, settings, window)
    headline = measures or [name for name in _HEADLINE if name in board.names]
    printer = ScorePrinter(form, headline if form == "table" else board.names, many=bool(every))
    curves = Curves(headline) if plot else None
    run = _Run(Contingency(window), board, printer, every, curves)
    audit = Audit(window) if check else None
    timed = goes_by_time(window)
    columns = Columns(pred, true, weight=weight, time=time if timed else None)
    reader = RowReader(columns, time_format, notice, needs_time=timed)

    interrupted = False
    with naming(file), open_input(file) as source:
        blocks = read_blocks(source, reader.request, encoding, reader.is_in_doubt, notice)
        try:
            for block in with_progress(blocks, source, not (every and sys.stdout.isatty())):
                rows, usable = reader.read(block)
                refuse_faults(block)
                samples = Samples([rows.true, rows.pred], rows.weights, rows.times)
                places = np.flatnonzero(usable) if rows.length < block.length else None
                run.add(samples, places, block.length)
                if audit:
                    audit.add(samples)
        except KeyboardInterrupt:
            # Ctrl-C is how a live pipe ends, so what was read is still reported and saved.
            interrupted = True
    run.finish()
    if audit and not interrupted:
        difference = audit.check(board.read(run.table), settings)
        notice(f"the check passed: the batch values differ by at most {difference:.1e}")
    if save:
        write_atomically(save, run.table.to_bytes())
    if plot and curves:
        write_plot(plot, curves, run.table, true, pred)
    if interrupted:
        sys.exit(130)
