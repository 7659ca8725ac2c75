"""Whatever happens to a followed log, each row counts once or is reported."""

import gzip
import os
import random
import shutil
from collections import Counter

import pytest

from incremental_info._reading.blocks import Request
from incremental_info._reading.values import labels_of
from incremental_info._sources import following
from incremental_info._sources.identity import Position
from incremental_info._state import saving
from incremental_info._state.structs import from_state

HEADERS = {"csv": "id,pad\n", "wide": f"id,{'x' * 5000}\n", "jsonl": ""}
NAMES = {
    "numbered": "{name}.{turn}",
    "iso": "{name}.2024-01-02T{turn:02}:00:00Z",
    "dated": "{stem}-2024-01-{turn:02}{suffix}",
}


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    for name in ("_POLL_SECONDS", "_GRACE_SECONDS", "_REWRITING_SECONDS"):
        monkeypatch.setattr(following, name, 0)


class Log:
    """Writes a log as its writer, logrotate and a careless operator do."""

    def __init__(self, folder, draw, form, naming):
        self.path, self._draw = folder / f"log.{'jsonl' if form == 'jsonl' else 'csv'}", draw
        self._header, self._naming = HEADERS[form], NAMES[naming]
        self.written = self._turn = self._moment = 0
        self._start()

    def _touch(self, path):
        self._moment += 1
        os.utime(path, (self._moment, self._moment))

    def _start(self):
        self.path.write_text(self._header)
        self._touch(self.path)

    def _next_name(self, naming=None):
        self._turn += 1
        parts = {"name": self.path.name, "stem": self.path.stem, "suffix": self.path.suffix}
        return self.path.with_name((naming or self._naming).format(turn=self._turn, **parts))

    def append(self):
        with self.path.open("a") as file:
            for _ in range(self._draw.choice([30, 60, 400])):
                pad, self.written = f"{self._draw.random():.8f}", self.written + 1
                row = (
                    f"{self.written},{pad}"
                    if self._header
                    else f'{{"id": {self.written}, "pad": {pad}}}'
                )
                file.write(row + "\n")
        self._touch(self.path)

    def rename(self):
        target = self.path.rename(self._next_name())
        self._start()
        return target

    def compress(self):
        plain = self.rename()
        (packed := plain.with_name(f"{plain.name}.gz")).write_bytes(
            gzip.compress(plain.read_bytes())
        )
        shutil.copystat(plain, packed)
        plain.unlink()

    def copy_and_truncate(self):
        shutil.copy2(self.path, self._next_name())
        self._start()

    def back_up(self):
        shutil.copy2(self.path, self._next_name("{name}.202403{turn:02}"))

    def replace_by_a_copy(self):
        shutil.copy2(self.path, draft := self.path.with_name("draft"))
        draft.replace(self.path)

    def truncate(self):
        self._start()


class Reader:
    def __init__(self, path):
        self._path, self._position, self._deliveries = path, None, None
        self.counts, self.reports, self.notices = Counter(), [], []

    def restart(self):
        self._deliveries = None

    def read(self, most=500):
        if self._deliveries is None:
            saved = self._position and saving.unpack(saving.pack("x", self._position), "x")
            start = from_state(Position, saved) if saved else Position(None)
            request = Request(["id"], lenient=True)
            self._deliveries = following.Follower(
                self._path, request, None, start, self.notices.append
            ).run()
        for _, delivery in zip(range(most), self._deliveries, strict=False):
            if delivery is None:
                return
            self._position = delivery.position
            self.reports += filter(None, [delivery.interruption])
            if delivery.block:
                assert delivery.block.faults == []
                self.counts.update(map(int, labels_of(delivery.block.fields["id"]).listed()))


@pytest.mark.parametrize("seed", range(150))
def test_random_appends_rotations_copies_and_restarts(tmp_path, seed):
    draw = random.Random(seed)
    log = Log(tmp_path, draw, draw.choice([*HEADERS]), draw.choice([*NAMES]))
    reader = Reader(log.path)
    log.append()
    reader.read()
    harmless = [log.rename, log.compress, log.copy_and_truncate, log.back_up, log.replace_by_a_copy]
    steps = [
        *[log.append] * 5,
        *harmless,
        reader.restart,
        *[reader.read] * 2,
        lambda: reader.read(2),
    ]
    may_lose = seed % 5 == 0
    for step in draw.choices([*steps, *[log.truncate] * may_lose], k=22):
        if step == log.truncate:  # What is written and truncated between two reads leaves no trace.
            log.append()
            reader.read()
            log.append()
        step()
    log.append()
    reader.read()
    assert set(reader.counts.values()) == {1}
    assert len(reader.counts) == log.written or (may_lose and reader.reports)
    assert may_lose or reader.reports == []


@pytest.mark.parametrize("stopped", [False, True])
@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("line", [3, -10, -1])
def test_a_line_that_is_taken_out_makes_no_row_count_again(tmp_path, line, in_place, stopped):
    log = Log(tmp_path, random.Random(0), "csv", "numbered")
    log.append()
    (reader := Reader(log.path)).read()
    lines = log.path.read_text().splitlines(keepends=True)
    del lines[line]
    (draft := log.path if in_place else tmp_path / "draft").write_text("".join(lines))
    draft.replace(log.path)
    log.append()
    if stopped:
        reader.restart()
    reader.read()
    assert reader.counts == Counter(range(1, log.written + 1))
    assert "was edited" in reader.notices[0]


@pytest.mark.parametrize("name", ["log.csv.1.zst", "log.csv.host-7"])
def test_a_file_that_is_not_read_is_reported(tmp_path, name):
    log = Log(tmp_path, random.Random(0), "csv", "numbered")
    log.append()
    (reader := Reader(log.path)).read()
    log.rename()
    log.append()
    log.rename().rename(tmp_path / name)
    log.append()
    reader.read()
    (report,) = reader.reports
    assert name in report.text
