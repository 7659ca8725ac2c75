"""`incremental-info score`."""

import sys
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

import click

from incremental_info._cli import models as saved
from incremental_info._cli import options
from incremental_info._cli.counting import Counting, Model
from incremental_info._cli.features import Read, with_features
from incremental_info._cli.labels_apart import label_table, labelled_blocks
from incremental_info._cli.models import Origin, Readout, Saved
from incremental_info._cli.notices import notice_chance, notice_flattered_groups
from incremental_info._cli.output import notice, with_progress
from incremental_info._cli.periods import Months, is_calendar_window, longest, months_of
from incremental_info._cli.plot import Curves, plot_path, write_plot
from incremental_info._cli.readings import ScorePrinter, shown_measures
from incremental_info._cli.scoring import Run
from incremental_info._keyed.table import KeyedTable
from incremental_info._measures.registry import FEATURE_AMI
from incremental_info._reading.blocks import Block, plain_name
from incremental_info._reading.rows import Columns, RowReader, name_of_groups
from incremental_info._reports.scoreboard import Scoreboard
from incremental_info._sources.files import refuse_faults
from incremental_info._sources.parts import opened
from incremental_info._state.atomic_write import write_atomically
from incremental_info._tables import Contingency
from incremental_info._windows import Fading, Sliding, goes_by_time


def _read(blocks: Iterator[Block], reader: RowReader) -> Iterator[Read]:
    for block in blocks:
        read = reader.read(block)
        refuse_faults(block)
        yield read


def _check(models: list[Model], readout: Readout) -> None:
    difference = 0.0
    for model in models:
        pooled = KeyedTable(model.tables.counted.storage, has_versions=False)
        scores = {key: each for key, (_, each) in pooled.group_scores(readout.board).items()}
        difference = max(
            difference, model.audit.check(scores, readout.options) if model.audit else 0
        )
    notice(f"the check passed: the batch values differ by at most {difference:.1e}")


@click.command()
@options.files
@options.true
@options.labels_apart
@options.models
@options.features
@options.text
@options.kinds
@options.model_version
@options.measures
@options.weights_and_windows
@click.option(
    "--every",
    type=lambda text: months_of(text) or options.sliding_window(text).size,
    metavar="1000|1d|1mo",
    help="Print after so many rows, or for each period of --time.",
)
@options.noise
@options.details
@click.option("--check", is_flag=True, help="Fail unless the batch versions give the same scores.")
@click.option("--plot", type=plot_path, metavar="OUT", help="Draw the run, as .png or .svg.")
@options.save
@options.output_format
@options.missing
@options.encoding
def score(
    files: tuple[str, ...],
    labels: str | None,
    id: str | None,
    true: str | None,
    pred: list[str],
    features: list[str] | None,
    text: str | None,
    model_version: str | None,
    by: list[str],
    measures: list[str] | None,
    weight: str | None,
    time: str | None,
    sliding: Sliding | Months | None,
    fading: Fading | None,
    every: int | timedelta | None,
    noise: tuple[str, ...],
    interval: bool,
    explain: bool,
    check: bool,
    plot: Path | None,
    save: Path | None,
    form: str,
    missing: frozenset[str],
    encoding: str | None,
    **settings: Any,
) -> None:
    """Score predicted labels against true ones, or by the features that they were made from.

    FILE is CSV, TSV, JSON Lines, Parquet or Arrow, or a folder of parts; - is standard input.
    """
    time_format = options.time_format(settings)
    kinds = options.chosen_kinds(settings, features or ())
    del settings["as_labels"], settings["as_numbers"]
    needs_labels = {
        "--labels": labels,
        "--interval": interval,
        "--check": check,
        "--plot": plot,
        "--save": save,
    }
    if not true and (
        option := next((x for x, y in needs_labels.items() if y), None) or not features
    ):
        what = (
            "or name the model's inputs with --features"
            if option is True
            else f"which {option} needs"
        )
        raise click.UsageError(f"name the column of true labels with --true, {what}")
    if text and not explain:
        raise click.UsageError("--text describes the clusters, so add --explain")
    if model_version and plot:
        raise click.UsageError("--plot draws one table: for versions, use watch --once --report")
    measures = options.measures_of_pairs(
        measures, has_labels=bool(true), has_features=bool(features)
    )
    if (alone := is_calendar_window(sliding, every)) and isinstance(every, timedelta):
        sliding = Sliding(longest(every, time_format.zone))
    window = options.choose_window(sliding, fading, time)
    options.refuse_overwriting([*files, labels], {"--save": save, "--plot": plot})
    options.check_details(interval, explain, window, form)
    needs_time = goes_by_time(window) or isinstance(every, timedelta)
    if needs_time and not time:
        raise click.UsageError("a duration needs each row's time: name its column with --time")
    if time and not (needs_time or plot):
        notice("--time has no effect without a duration, such as --window 5min")
    is_wide = bool(every or by or pred[1:])
    board = Scoreboard(measures if true else ["entropy_pred"], settings, window)
    shown = shown_measures(board, measures, form, is_wide=is_wide) if true else []
    with_intervals = shown[: 1 if form == "table" and is_wide else None] if interval else []
    readout = Readout(board, settings, with_intervals, explain, bool(true))
    noise = tuple(label.strip() for label in noise)
    shown = shown + [FEATURE_AMI.name] * bool(features)
    printer = ScorePrinter(
        form, shown, many=bool(every), zone=time_format.zone, compares=bool(pred[1:])
    )
    drawn = shown_measures(board, measures, "table", is_wide=True)
    curves = Curves(drawn, settings, window, time_format.zone) if plot else None
    columns = Columns(pred[0], true, None, weight, time if needs_time or plot else None)
    columns = columns._replace(
        by=by,
        challengers=pred[1:],
        missing=missing,
        features=features or (),
        version=model_version,
        text=text,
    )
    as_labels = [name for name, kind in kinds.items() if kind == "labels"]
    reader = RowReader(columns, time_format, notice, needs_time=needs_time, as_labels=as_labels)
    reader.reserved |= {plain_name(name) for name in (id, time) if name}

    interrupted, table = False, label_table(labels, id, reader, encoding)
    with opened(files, encoding) as source:
        blocks = with_progress(
            labelled_blocks(source, reader, table), source, not (every and sys.stdout.isatty())
        )
        inputs, read = with_features(
            _read(blocks, reader), source, reader, kinds, is_live=bool(every)
        )
        counting = Counting(
            window,
            name_of_groups(by),
            model_version,
            noise,
            bool(true),
            check,
            interval,
            inputs,
            text,
        )
        if inputs:
            unpacked = inputs.unpacked if counting.packs_rows else None
            readout = readout._replace(hidden=inputs.hidden, unpacked=unpacked)
        models = [Model(name, counting, is_challenger=name != pred[0]) for name in pred]
        run = Run(
            models, readout, printer, every, time_format.zone, counting, each_period_alone=alone
        )
        try:
            for rows, usable in read:
                run.add(rows, usable)
                if curves:
                    curves.add(models[0].samples_of(rows)[0])
        except KeyboardInterrupt:
            # Ctrl-C is how a live pipe ends, so what was read is still reported and saved.
            interrupted = True
    reader.finish()
    run.finish()
    for model in models if "nmi" in board.names and not model_version else ():
        if isinstance(counted := model.tables.counted.storage, Contingency):
            notice_chance(counted)
        elif board.headline.name == "nmi" and model is models[0]:
            notice_flattered_groups(counted)
    if check and not interrupted:
        _check(models, readout)
    if save and true:
        tables = {
            x.name: Saved(
                x.tables.counted.storage, Origin.of(true, x.name, by, weight, noise, model_version)
            )
            for x in models
        }
        write_atomically(save, saved.to_bytes(tables))
    if plot and curves and true:
        write_plot(plot, curves, true, pred[0])
        if by or pred[1:]:
            notice("the plot is of the first --pred, over all the rows")
    if interrupted:
        sys.exit(130)
