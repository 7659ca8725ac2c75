"""`incremental-info merge`."""

from pathlib import Path
from typing import Any

import click

from incremental_info._cli import options
from incremental_info._cli.notices import notice_chance
from incremental_info._cli.output import ScorePrinter, notice
from incremental_info._core.tables.bulk import export_labels
from incremental_info._reading.lookalikes import Lookalikes
from incremental_info._reports.scoreboard import Scoreboard
from incremental_info._state.atomic_write import write_atomically
from incremental_info._state.saving import read_state
from incremental_info._tables import Contingency
from incremental_info._windows import Window, goes_by_time


def _check_windows(first: Window, other: Window) -> None:
    if first != other:
        raise ValueError(
            "it was saved with another --window or --half-life than the first state: "
            "score every shard with the same"
        )
    if first is not None and not goes_by_time(first):
        raise ValueError(
            "windows by rows have no common order, so they cannot be merged: score the shards "
            "without a window, or with --time and a duration"
        )


@click.command()
@click.argument("states", metavar="STATE...", nargs=-1, required=True, type=Path)
@options.measures
@options.save
@options.output_format
def merge(
    states: tuple[Path, ...],
    measures: list[str] | None,
    save: Path | None,
    form: str,
    **settings: Any,
) -> None:
    """Combine the tables that score --save wrote, and score them as one."""
    merged = None
    for path in states:
        try:
            table = Contingency.from_bytes(read_state(path))
            if merged is None:
                merged = table
            else:
                _check_windows(merged.window, table.window)
                merged.merge(table)
        except ValueError as error:
            raise click.ClickException(f"{path}: {error}") from None
    assert merged is not None
    board = Scoreboard(measures, settings, merged.window)
    reading = {"total": merged.total, "scores": board.read(merged)}
    if save:
        write_atomically(save, merged.to_bytes())
    ScorePrinter(form, board.names, many=False).print(reading)
    for option, labels in zip(("--true", "--pred"), export_labels(merged), strict=True):
        Lookalikes(option, notice).see([str(label) for label in labels])
    if "nmi" in board.names:
        notice_chance(merged)
