"""Runs several jobs side by side. One that fails says so in its verdict, and harms no other."""

import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from starlette.routing import BaseRoute

from incremental_info._data.types import State
from incremental_info._reading.blocks import Notice
from incremental_info._sources.files import naming
from incremental_info._sources.http import PostedRows, TemporarilyUnavailable
from incremental_info._state.atomic_write import write_atomically
from incremental_info._state.lock import StateInUse, locked
from incremental_info._stream.stream import Stream
from incremental_info._watch.job import Job, check, start, webhook_of
from incremental_info._watch.posting import route_for
from incremental_info._watch.runner import Runner


def _cause_of(error: Exception, job: Job) -> str:
    is_of_a_file = isinstance(error, OSError) and error.filename
    return job.wording(f"{error.filename}: {error.strerror}" if is_of_a_file else str(error))  # type: ignore[attr-defined]


def check_all(jobs: Mapping[str, Job]) -> None:
    for name, job in jobs.items():
        try:
            check(job)
        except (OSError, ValueError) as error:
            raise ValueError(f"in stream {name!r}, {_cause_of(error, job)}") from None


class _LastEventId:
    """Is kept beside the state, as a stream that fails has events that its state lacks."""

    def __init__(self, state: Path | None) -> None:
        self._path, self.value = state and state.with_name(f".{state.name}.last-event"), 0
        with suppress(OSError, ValueError):
            self.value = int(self._path.read_text()) if self._path else 0

    def save(self, value: int) -> None:
        if self._path and value > self.value:
            with suppress(OSError):  # The state's own failure is reported.
                write_atomically(self._path, str(value).encode())
                self.value = value


class _Worker:
    """One stream and its thread. Nothing is read or reported before `begin`."""

    def __init__(self, name: str, job: Job, notice: Notice, last_event: int) -> None:
        self.job, self.has_failed = job, False
        self._stop, self._resources = threading.Event(), ExitStack()
        self._ids, self._runner = _LastEventId(job.state), None
        if isinstance(job.source, PostedRows):
            self._resources.callback(job.source.close)
        try:
            self._runner = runner = self._resources.enter_context(start(job, notice))
            self.stream, work = runner.stream, partial(self._run, runner)
        except StateInUse:
            raise
        except (OSError, ValueError) as error:
            self.stream, work = Stream(job.settings), partial(self._fail, error)
        self.stream.log.last_id = max(self.stream.log.last_id, self._ids.value, last_event)
        self._thread = threading.Thread(target=work, name=name)

    def begin(self) -> None:
        self._webhook = self._runner.webhook if self._runner else webhook_of(self.job, self.stream)
        if self._runner:
            self._runner.on_saved = self._on_saved
            if isinstance(self.job.source, PostedRows):
                self.job.source.open(self.stream.certain_problems, self.job.wording)
        self._thread.start()

    def _on_saved(self, position: State | None) -> None:
        self._ids.save(self.stream.log.last_id)
        if isinstance(self.job.source, PostedRows):
            self.job.source.forget(position)

    def _run(self, runner: Runner) -> None:
        try:
            with naming(self.job.source.address):
                runner.run(self._stop, lambda: None, once=False)
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        cause, self.has_failed = _cause_of(error, self.job), True
        text = f"the stream has stopped (fix this, then reload or restart): {cause}"
        self.stream.warn("source_down", text)
        if isinstance(self.job.source, PostedRows):
            self.job.source.interruption = cause
        self._ids.save(self.stream.log.last_id)
        if self._webhook:
            self._webhook.released = self.stream.log.last_id

    def ask_to_stop(self) -> None:
        self._stop.set()

    def close(self) -> None:
        """Returns once its state is saved and unlocked."""
        self._stop.set()
        if self._thread.ident is not None:
            self._thread.join()
            if self._webhook:
                self._webhook.close()
        self._resources.close()


class Streams:
    """The running streams by name. `notice` and `on_start` get a stream's name first."""

    def __init__(
        self, notice: Callable[[str, str], None], on_start: Callable[[str, Job, Stream], None]
    ) -> None:
        self._notice, self._on_start = notice, on_start
        self._workers: dict[str, _Worker] = {}
        # A post waits for its stream's lock while that stream is replaced.
        self._locks = defaultdict[str, threading.Lock](threading.Lock)

    def _take(self, name: str, body: bytes, key: str | None, has_left: Callable[[], bool]) -> str:
        with self._locks[name]:
            source = self._workers[name].job.source if name in self._workers else None
            if not isinstance(source, PostedRows):
                raise TemporarilyUnavailable("the stream no longer takes rows")
            return source.take(body, key, has_left)

    @property
    def by_name(self) -> dict[str, Stream]:
        return {name: worker.stream for name, worker in self._workers.items()}

    @property
    def failed(self) -> set[str]:
        return {name for name, worker in self._workers.items() if worker.has_failed}

    def routes(self) -> dict[str, list[BaseRoute]]:
        posted = (x for x, y in self._workers.items() if isinstance(y.job.source, PostedRows))
        return {name: [route_for(partial(self._take, name))] for name in posted}

    def replace(self, old: set[str], new: Mapping[str, Job]) -> None:
        """Stops the `old` streams and starts the `new`, of which none starts if a state is in
        use."""
        with ExitStack() as stack:
            for name in {*old, *new}:
                stack.enter_context(self._locks[name])
            stopped = {name: self._workers.pop(name) for name in old}
            for worker in stopped.values():
                worker.ask_to_stop()
            for worker in stopped.values():
                worker.close()
            with ExitStack() as undoing:
                started = {}
                for name, job in new.items():
                    last_event = stopped[name].stream.log.last_id if name in stopped else 0
                    started[name] = _Worker(name, job, partial(self._notice, name), last_event)
                    undoing.callback(started[name].close)
                undoing.pop_all()
            for name, worker in started.items():
                self._workers[name] = worker
                self._on_start(name, worker.job, worker.stream)
                worker.begin()

    def check_states_are_free(self, jobs: Mapping[str, Job]) -> None:
        own = {x.job.state.resolve() for x in self._workers.values() if x.job.state}
        for state in (job.state for job in jobs.values() if job.state):
            if state.resolve() not in own:
                locked(state).release()

    def close(self) -> None:
        self.replace(set(self._workers), {})
