"""All that one run of `watch` is to do, and the wiring that starts it."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from incremental_info._reading.blocks import Notice, UnseenColumns, missing_column
from incremental_info._reading.guessing.times import TimeFormat
from incremental_info._reading.rows import Columns, RowReader
from incremental_info._sources.files import naming
from incremental_info._sources.following import FollowedFile
from incremental_info._sources.parts import opened
from incremental_info._sources.source import Source
from incremental_info._sources.whole_file import WholeFile
from incremental_info._stream.settings import Settings
from incremental_info._stream.stream import Stream
from incremental_info._watch.checkpoint import Checkpoint, Progress, Reading
from incremental_info._watch.references import ReferenceFile
from incremental_info._watch.runner import Runner

if TYPE_CHECKING:
    from incremental_info._serving.webhook import Webhook


@dataclass(frozen=True)
class Job:
    """The checked options of one stream."""

    source: Source
    columns: Columns
    time_format: TimeFormat
    encoding: str | None
    settings: Settings
    reference: str | None
    state: Path | None
    # A secret.
    webhook: str | None = field(repr=False)
    # The kinds of event that go to it.
    notified: Collection[str]
    # Adapts a message that names options to how the user gave them.
    wording: Callable[[str], str] = str


def _ignore(notice: str) -> None:
    pass


def _reading(job: Job) -> Reading:
    columns, times = job.columns, job.time_format
    roles = columns.true, columns.id, columns.weight, columns.time
    return Reading(job.source.name, *roles, job.encoding, times.date_order, times.unit, times.zone)


def reader_for(job: Job, notice: Notice) -> RowReader:
    settings = job.settings
    return RowReader(
        job.columns,
        job.time_format,
        notice,
        needs_time=bool(settings.period or (job.columns.id and settings.join_timeout.timed)),
        lenient=True,
        as_labels=[name for name, kind in settings.kinds.items() if kind == "labels"],
    )


def _stream(
    job: Job, checkpoint: Checkpoint | None, notice: Notice
) -> tuple[Stream, Progress | None]:
    paths = [job.reference] if job.reference else []
    with opened(paths, job.encoding, is_read_twice=True) if paths else nullcontext() as rows:
        file = ReferenceFile(rows, job.columns, job.settings) if rows else None
        references = file.references(notice) if file else {}
        resumed = checkpoint and checkpoint.load(references, file, notice)
    stream, progress, kept = resumed or (Stream(job.settings), None, [])
    stream.start_from({name: each for name, each in references.items() if name not in kept})
    return stream, progress


def webhook_of(job: Job, stream: Stream, delivered: int | None = None) -> "Webhook | None":
    """It goes on after the event `delivered`, or by default after the stream's last."""
    if not job.webhook:
        return None
    from incremental_info._serving.webhook import Webhook, checked_url

    first = stream.log.last_id if delivered is None else delivered
    webhook = Webhook(checked_url(job.webhook), job.notified, stream, first)
    webhook.released = stream.log.last_id
    return webhook


def _checkpoint(job: Job) -> Checkpoint | None:
    return Checkpoint(job.state, job.settings, _reading(job)) if job.state else None


def check(job: Job) -> None:
    """Raises what would stop it, as far as its files show. It changes none of them."""
    _, progress = _stream(job, _checkpoint(job), _ignore)
    source, reader = job.source, reader_for(job, _ignore)
    if not isinstance(source, FollowedFile | WholeFile):
        return
    positions, path = progress.positions if progress else [], Path(source.address)
    # This refuses a file that is missing, and reads nothing yet.
    rest = source.deliveries(reader, source.own_position(positions, _ignore), _ignore)
    if source.ends and positions and path.is_file():
        with naming(source.address):
            next(rest, None)
    elif path.is_dir() or (path.is_file() and (path.stat().st_size or source.ends)):
        _check_columns(job, reader)


def _check_columns(job: Job, reader: RowReader) -> None:
    """JSON records name their own keys, so it reads on until each column has been seen."""
    awaited = job.columns.true if job.columns.id else None
    unseen = UnseenColumns(name for name in reader.request.names if name != awaited)
    with opened([job.source.address], job.encoding) as table:
        for block in table.blocks_with_faults(reader.request):
            unseen.see(block)
            if not unseen.names:
                return
    if unseen.keys and job.source.ends:
        raise missing_column(unseen.names, unseen.keys)


@contextmanager
def start(job: Job, notice: Notice) -> Iterator[Runner]:
    """Whatever is wrong with the job is refused here, before any row is read."""
    checkpoint = _checkpoint(job)
    with checkpoint.held() if checkpoint else nullcontext():
        stream, progress = _stream(job, checkpoint, notice)
        reader = reader_for(job, notice)
        runner = Runner(job.source, stream, reader, checkpoint, progress, notice, job.wording)
        runner.webhook = webhook_of(job, stream, progress.delivered if progress else None)
        yield runner
