"""`incremental-info serve`."""

import logging
import signal
import threading
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import click

from incremental_info._cli import serving
from incremental_info._cli.config import Configuration, in_keys, read_configuration
from incremental_info._cli.snapshots import print_event
from incremental_info._serving.guard import TOKEN_VARIABLE, is_this_machine, token_in_environment
from incremental_info._serving.streams import ReplaceableApp, app_of_several
from incremental_info._stream.stream import Stream
from incremental_info._watch.job import Job
from incremental_info._watch.several import Streams, check_all


class _LogFormat(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        """Each stream's thread has the stream's name."""
        return f"{record.threadName}: {in_keys(super().format(record))}"


def _notice(name: str, message: str) -> None:
    click.echo(f"{name}: Note: {in_keys(message)}.", err=True)


def _print_events(name: str, job: Job, stream: Stream) -> None:
    has_times, zone = bool(job.columns.time), job.settings.zone
    stream.listen(partial(print_event, has_times=has_times, zone=zone, start=f"{name}: "))


def _reload(file: Path, current: Configuration, streams: Streams) -> Configuration:
    """Restarts the streams that have changed or failed. A bad file changes nothing."""
    try:
        new = read_configuration(file)
        same = {name for name, keys in new.tables.items() if current.tables.get(name) == keys}
        check_all({name: job for name, job in new.jobs.items() if name not in same})
        kept = same - streams.failed
        started = {name: job for name, job in new.jobs.items() if name not in kept}
        streams.check_states_are_free(started)
    except (click.ClickException, OSError, ValueError) as error:
        click.echo(f"Nothing was reloaded, and the streams run on as they were: {error}", err=True)
        return current
    streams.replace(current.jobs.keys() - kept, started)
    removed = len(current.jobs.keys() - new.jobs.keys())
    counts = f"{len(started):,} started or restarted, {removed:,} removed, {len(kept):,} unchanged"
    click.echo(f"Reloaded {file}: {counts}.", err=True)
    return new


@click.command()
@click.argument("file", type=Path)
@click.option(
    "--check", is_flag=True, help="Check the file and those that it names, and start nothing."
)
@serving.serving_options
def serve(file: Path, check: bool, **flags: Any) -> None:
    """Run the monitors of a TOML file, each as watch would, and take rows over HTTP.

    Each table [streams.NAME] has a source, and watch's options as its keys.
    SIGHUP reloads the file.
    """
    configuration = read_configuration(file)
    if not (token_in_environment() or is_this_machine(flags["host"])):
        raise click.UsageError(
            f"other machines could reach {flags['host']}: set {TOKEN_VARIABLE} first"
        )
    if check:
        check_all(jobs := configuration.jobs)
        click.echo(f"{file} is fine: it has {len(jobs):,} stream{'s' * (len(jobs) > 1)}.")
        return
    (handler := logging.StreamHandler()).setFormatter(_LogFormat())
    logging.getLogger("incremental_info").addHandler(handler)
    is_reload_due = threading.Event()
    with (
        # The port comes first, so that a second `serve` fails before it has touched anything.
        serving.listening(flags) as listener,
        serving.stopping_on_signals() as stop,
        closing(Streams(_notice, _print_events)) as streams,
    ):
        if hasattr(signal, "SIGHUP"):
            signal.signal(signal.SIGHUP, lambda *_: is_reload_due.set())
        streams.replace(set(), configuration.jobs)
        app = ReplaceableApp(app_of_several(streams.by_name, streams.routes()))
        with serving.serve(app, listener, flags):
            while not stop.wait(0.2):
                if is_reload_due.is_set():
                    is_reload_due.clear()
                    configuration = _reload(file, configuration, streams)
                    app.current = app_of_several(streams.by_name, streams.routes())
