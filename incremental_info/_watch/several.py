"""Runs several jobs side by side. One that fails says so in its verdict, and harms no other."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from starlette.routing import BaseRoute

from incremental_info._reading.blocks import Notice
from incremental_info._sources.files import naming
from incremental_info._sources.http import PostedRows
from incremental_info._stream.stream import Stream
from incremental_info._watch.job import Job, reader_for, start, webhook_of
from incremental_info._watch.posting import route_for
from incremental_info._watch.runner import Runner

if TYPE_CHECKING:
    from incremental_info._serving.webhook import Webhook


class Running(NamedTuple):
    """The streams that have been started, and their routes."""

    streams: dict[str, Stream]
    routes: dict[str, list[BaseRoute]]


def cause_of(error: Exception) -> str:
    return f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else str(error)


def _tell_of_failure(job: Job, stream: Stream, webhook: "Webhook | None", error: Exception) -> None:
    cause = cause_of(error)
    stream.warn(
        "source_down", f"the stream has stopped (fix this, then reload or restart): {cause}"
    )
    if isinstance(job.source, PostedRows):
        job.source.interruption = cause
    if webhook:
        webhook.released = stream.log.last_id


def _run(job: Job, runner: Runner, stop: threading.Event) -> None:
    try:
        with naming(job.source.address):
            runner.run(stop, lambda: None, once=False)
    except Exception as error:
        _tell_of_failure(job, runner.stream, runner.webhook, error)


@contextmanager
def running(
    jobs: Mapping[str, Job],
    stop: threading.Event,
    notice: Callable[[str, str], None],
    on_start: Callable[[str, Stream], None],
) -> Iterator[Running]:
    """`notice` and `on_start` get a stream's name first. Each is saved before this ends."""
    found = Running({}, {})
    with ExitStack() as stack:
        threads = []
        for name, job in jobs.items():
            own: Notice = partial(notice, name)
            found.routes[name] = (
                [route_for(job.source)] if isinstance(job.source, PostedRows) else []
            )
            try:
                runner = stack.enter_context(start(job, own))
            except (OSError, ValueError) as error:
                found.streams[name] = stream = Stream(job.settings)
                tell = partial(_tell_of_failure, job, stream, webhook_of(job, stream), error)
                threads.append(threading.Thread(target=tell, name=name))
                continue
            if isinstance(job.source, PostedRows):
                job.source.open(reader_for(job, lambda _: None))
                runner.on_saved = job.source.forget
            found.streams[name] = runner.stream
            on_start(name, runner.stream)
            threads.append(threading.Thread(target=_run, args=(job, runner, stop), name=name))
        for thread in threads:
            thread.start()
            stack.callback(thread.join)
        stack.callback(stop.set)
        yield found
