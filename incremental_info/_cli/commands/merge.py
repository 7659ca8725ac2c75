"""`incremental-info merge`."""

from pathlib import Path
from typing import Any

import click

from incremental_info._cli import models as saved
from incremental_info._cli import options
from incremental_info._cli.models import Origin, Readout, Saved, Tables
from incremental_info._cli.notices import notice_chance
from incremental_info._cli.output import notice
from incremental_info._cli.readings import ScorePrinter, shown_measures
from incremental_info._core.tables.export import export_labels
from incremental_info._groups import Grouped
from incremental_info._keyed.table import KeyedTable
from incremental_info._reading.guessing.lookalikes import Lookalikes
from incremental_info._reports.scoreboard import Scoreboard
from incremental_info._state.atomic_write import write_atomically
from incremental_info._state.saving import read_state
from incremental_info._windows import goes_by_time


def _merge(first: Any, other: Any) -> None:
    if type(first) is not type(other):
        raise ValueError("only one of it and the first state was saved with --by")
    if first.window != other.window:
        raise ValueError(
            "it was saved with another --window or --half-life than the first state: "
            "score every shard with the same"
        )
    if first.window is not None and not goes_by_time(first.window):
        raise ValueError(
            "windows by rows have no common order, so they cannot be merged: score the shards "
            "without a window, or with --time and a duration"
        )
    first.merge(other)


def _has_versions(model: Saved) -> bool:
    return bool(model.origin and model.origin.model_version)


def _shared_origin(first: Origin | None, other: Origin | None, *, force: bool) -> Origin | None:
    for option, one, two in zip(Origin._fields, first or (), other or (), strict=False):
        if one != two and not force:
            raise ValueError(
                f"it was scored with another --{option.replace('_', '-')} than "
                f"an earlier state ({two!r}, and not "
                f"{one!r}): give --force to pool them anyway"
            )
    return first or other


def _merged(paths: tuple[Path, ...], *, force: bool) -> dict[str, Saved]:
    merged: dict[str, Saved] = {}
    seen = set()
    for path in paths:
        try:
            if (identity := options.identity_of(path)) in seen:
                raise ValueError("it is named twice, so its rows would count twice")
            seen.add(identity)
            models = saved.from_bytes(read_state(path))
            if merged and models.keys() != merged.keys():
                raise ValueError("it was saved with other --pred columns than the first state")
            for name, (table, origin) in merged.items():
                if _has_versions(merged[name]) != _has_versions(models[name]):
                    raise ValueError("only one of it and the first state has a --model-version")
                _merge(table, models[name].table)
                merged[name] = Saved(
                    table, _shared_origin(origin, models[name].origin, force=force)
                )
            merged = merged or models
        except ValueError as error:
            raise click.ClickException(f"{path}: {error}") from None
    return merged


@click.command()
@click.argument("states", metavar="STATE...", nargs=-1, required=True, type=Path)
@options.measures
@options.details
@click.option("--force", is_flag=True, help="Merge states even if they scored different columns.")
@options.save
@options.output_format
def merge(
    states: tuple[Path, ...],
    measures: list[str] | None,
    interval: bool,
    explain: bool,
    force: bool,
    save: Path | None,
    form: str,
    **settings: Any,
) -> None:
    """Combine the tables that score --save wrote, and score them as one."""
    options.refuse_overwriting(states, {"--save": save})
    models = _merged(states, force=force)
    first = next(iter(models.values())).table
    options.check_details(interval, explain, first.window, form)
    measures = options.measures_of_pairs(measures, has_labels=True, has_features=False)
    board = Scoreboard(measures, settings, first.window)
    is_wide = len(models) > 1 or isinstance(first, Grouped)
    shown = shown_measures(board, measures, form, is_wide=is_wide)
    readout = Readout(board, settings, shown if interval else [], explain)
    has_versions = _has_versions(next(iter(models.values())))
    tables = {x: Tables(KeyedTable(y.table, has_versions=has_versions)) for x, y in models.items()}
    readings = [
        [({"model": name} if name else {}) | each for each in readout.readings(own)]
        for name, own in tables.items()
    ]
    if save:
        write_atomically(save, saved.to_bytes(models))
    ScorePrinter(form, shown, many=False).print(readout.worst_groups_first(readings))
    if isinstance(first, Grouped):
        Lookalikes("--by", notice).see([str(key) for key in first])
        return
    for option, labels in zip(("--true", "--pred"), export_labels(first), strict=True):
        Lookalikes(option, notice).see([str(label) for label in labels])
    if "nmi" in board.names and not has_versions:
        notice_chance(first)
