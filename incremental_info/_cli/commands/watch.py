"""`incremental-info watch`."""

import os
import sys
import zlib
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

import click

from incremental_info._cli import options
from incremental_info._cli.output import ScorePrinter, notice
from incremental_info._cli.serving import serve, serving_options, stopping_on_signals
from incremental_info._data.types import State
from incremental_info._profiling.binner import Binner
from incremental_info._profiling.reference import BINS, ReferenceProfile
from incremental_info._reading.blocks import InputError, Request, listed, plain_name
from incremental_info._sources.deliveries import Delivery, read_to_end
from incremental_info._sources.files import name_of, naming
from incremental_info._sources.following import Follower
from incremental_info._sources.kafka import Topic, parse_address
from incremental_info._sources.profiles import fit_binners, profile_columns, rereadable
from incremental_info._watch.checkpoint import Checkpoint
from incremental_info._watch.runner import Columns, Runner
from incremental_info._windows import Fading, Sliding
from incremental_info.monitor import Monitor


def _references(path: str, columns: Columns, encoding: str | None) -> dict[str, ReferenceProfile]:
    """For those of the watched columns that the file has."""
    request, watched = Request([], others=True), [columns.pred, *columns.drift]
    with rereadable(path, encoding) as source:
        fitted = fit_binners((block.only(watched) for block in source.blocks(request)), BINS)
        binners = fitted | {columns.pred: Binner()}
        profiles = profile_columns(source.blocks(request), binners, {})
        found = {
            n: ReferenceProfile(binners[n], {**p.counts}) for n, p in profiles.items() if p.counts
        }
        if not found:
            raise InputError(f"there are no values for {listed(watched)}")
    if absent := [name for name in watched if name not in found]:
        notice(f"{path} has no {listed(absent)}, so the stream's first window serves for that")
    return found


def _kafka_settings(path: Path | None, pairs: tuple[str, ...]) -> dict[str, str]:
    lines = [*(path.read_text("utf-8-sig").splitlines() if path else []), *pairs]
    entries = [line.partition("=") for line in map(str.strip, lines) if line[:1] not in "#"]
    if not all(equals for _, equals, _ in entries):
        # The entry is not shown, as it may be a password.
        raise click.UsageError("write each Kafka setting as KEY=VALUE")
    return {key.strip(): value.strip() for key, _, value in entries}


def _deliveries(
    source: str, request: Request, position: State | None, flags: dict[str, Any]
) -> Iterator[Delivery | None]:
    if source.startswith("kafka://"):
        settings = _kafka_settings(flags["kafka_config"], flags["kafka_option"])
        return Topic(
            source, settings, request, notice, flags["time"], flags["date_order"]
        ).deliveries(position)
    if source != "-" and not position:
        os.stat(source)  # A wrong name is refused before anything is served.
    if flags["follow"] and source != "-":
        return Follower(source, request, flags["encoding"], notice).deliveries(position)
    return read_to_end(source, request, flags["encoding"], position)


@click.command()
@click.argument("source")
@click.option("--pred", required=True, metavar="COL", help="The column of predicted labels.")
@click.option("--true", metavar="COL", help="The column of true labels, if there are any.")
@click.option("--id", metavar="COL", help="Pairs predictions with labels that come later.")
@click.option(
    "--join-timeout",
    type=lambda text: options.sliding_window(text).size,
    metavar="1000|5min",
    help="How long half a pair waits. The default is 1h.",
)
@click.option(
    "--max-pending",
    type=click.IntRange(1),
    default=1_000_000,
    metavar="N",
    help="How many halves may wait. The default is 1,000,000.",
)
@click.option("--drift", type=options.names, metavar="A,B", help="More columns to watch.")
@click.option("--reference", metavar="FILE", help="What drift is from; else the first window.")
@options.pseudocount
@click.option(
    "--mean-run-length",
    type=float,
    default=1e6,
    metavar="N",
    help="Rows between false alarms, for each column. The default is 1e6.",
)
@click.option("--follow", is_flag=True, help="Go on reading as the file grows or is rotated.")
@click.option(
    "--state", type=options.output_path, metavar="FILE", help="Save to it; resume from it."
)
@click.option("--name", help="The stream's name on the page and in Prometheus.")
@serving_options
@click.option(
    "--kafka-config", type=Path, metavar="FILE", help="Client settings, KEY=VALUE a line."
)
@click.option("--kafka-option", multiple=True, metavar="KEY=VALUE", help="One client setting.")
@options.measures
@options.weights_and_windows
@options.output_format
@options.encoding
def watch(
    source: str,
    pred: str,
    true: str | None,
    drift: list[str] | None,
    reference: str | None,
    state: Path | None,
    sliding: Sliding | None,
    fading: Fading | None,
    **flags: Any,
) -> None:
    """Serve live scores, drift and alarms, as a page and for Prometheus.

    SOURCE is a file as for score, - for standard input, or kafka://host:port/topic.
    """
    if not true and (flags["id"] or flags["measures"]):
        raise click.UsageError("--id and --measures need the true labels: name them with --true")
    if reference == "-":
        raise click.UsageError("the reference must be a file")
    options.refuse_overwriting(source, state)
    features = [name for name in drift or [] if plain_name(name) != plain_name(pred)]
    columns = Columns(pred, true, flags["id"], flags["weight"], flags["time"], tuple(features))
    short_name = (
        parse_address(source)[1] if source.startswith("kafka://") else Path(name_of(source)).name
    )
    shared = ("measures", "pseudocount", "mean_run_length", "max_pending", "base", "beta")
    monitor = Monitor(
        name=flags["name"] or short_name,
        window=options.choose_window(sliding, fading, columns.time),
        labelled=bool(true),
        prediction=pred,
        drift=features,
        join_timeout=flags["join_timeout"] or timedelta(hours=1),
        average_method=flags["average_method"],
        **{name: flags[name] for name in shared},
    )
    references = _references(reference, columns, flags["encoding"]) if reference else {}
    for name, each in references.items():
        monitor._set_reference(name, each)
    digest = sorted((name, sorted(map(str, r.counts.items()))) for name, r in references.items())
    reading = {
        **columns._asdict(),
        "source": short_name,
        "encoding": flags["encoding"],
        "date_order": flags["date_order"],
        "reference": zlib.crc32(ascii(digest).encode()),
    }
    checkpoint = Checkpoint(state, monitor, reading) if state else None
    runner = Runner(monitor, columns, flags["date_order"], checkpoint)
    deliveries = _deliveries(source, columns.request(), runner.position, flags)

    def report() -> None:
        snapshot = monitor.snapshot()
        printer = ScorePrinter(flags["form"], list(snapshot["scores"]), many=False)
        printer.print({key: snapshot[key] for key in ("rows", "skipped", "total", "scores")})
        sys.stdout.flush()

    with stopping_on_signals() as stop, serve(monitor, flags), naming(source):
        is_pipe = not (source.startswith("kafka://") or os.path.isfile(source))
        runner.run(deliveries, stop, report, is_pipe=is_pipe)
