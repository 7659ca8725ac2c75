"""A followed file's rows are read once where they can be, and missed aloud where they cannot."""

import gzip
import os
import shutil
import signal
import time
from contextlib import contextmanager

import pytest

from tests.helpers.watching import (
    COLUMNS,
    append,
    eventually,
    fetch,
    json_lines,
    scores_of,
    watching,
)

LINES = json_lines(400)


@contextmanager
def following(log, state):
    with watching(log, *COLUMNS, "--follow", "--state", state) as watch:
        yield watch
        watch.stop()


def has_read(watch, rows):
    watch.until(rows=rows)
    time.sleep(0.7)  # For any row that is counted twice.
    snapshot = watch.snapshot()
    assert (snapshot["rows"], snapshot["scores"]) == (rows, scores_of(LINES[:rows]))
    return {warning["kind"] for warning in snapshot["warnings"]}


@contextmanager
def frozen(watch):
    watch.process.send_signal(signal.SIGSTOP)
    yield
    watch.process.send_signal(signal.SIGCONT)


def rotate(log, style, turn):
    """As logrotate does. Rotated files of other writers and earlier days lie about."""
    if style == "dated":
        log.rename(log.with_name(f"log-2024-01-{10 + turn}.jsonl"))
        return log.touch()
    for number in (3, 2, 1):
        for ending in ("", ".gz"):
            if (old := log.with_name(f"{log.name}.{number}{ending}")).exists():
                old.rename(log.with_name(f"{log.name}.{number + 1}{ending}"))
    first = log.with_name(f"{log.name}.1")
    if style == "copied":
        shutil.copy(log, first)
        return os.truncate(log, 0)
    log.rename(first)
    if style == "compressed":
        first.with_name(f"{first.name}.gz").write_bytes(gzip.compress(first.read_bytes()))
        first.unlink()
    return log.touch()


@pytest.mark.parametrize("stopped", [True, False], ids=["stopped", "running"])
@pytest.mark.parametrize("style", ["renamed", "dated", "compressed", "copied"])
@pytest.mark.slow
def test_two_rotations_between_reads(log, state, style, stopped):
    def rotate_twice():
        for turn in (1, 2):
            append(log, *LINES[100 * turn : 100 * turn + 100])
            rotate(log, style, turn)
        append(log, *LINES[300:])
        append(log.with_name("log-7.jsonl"), *json_lines(9, seed=2))

    append(log, *json_lines(50, seed=1))
    rotate(log, style, 0)
    append(log, *LINES[:100])
    with following(log, state) as watch:
        watch.until(rows=100)
        if not stopped:
            with frozen(watch):
                rotate_twice()
            assert has_read(watch, 400) == set()
    if stopped:
        rotate_twice()
    with following(log, state) as watch:
        assert has_read(watch, 400) == set()


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.slow
def test_a_grown_copy_takes_the_files_place(log, state, in_place):
    append(log, *LINES[:100], LINES[100][:5])
    with following(log, state) as watch:
        watch.until(rows=100)
        append(draft := log.with_name(".draft"), *LINES[:110])
        if in_place:
            os.truncate(log, 0)
            time.sleep(0.2)
        (shutil.copy if in_place else os.rename)(draft, log)
        assert has_read(watch, 110) == set()
        assert watch.snapshot()["skipped"] == 0


@pytest.mark.slow
def test_a_truncation_without_a_copy_is_a_warning_that_outlasts_a_restart(log, state):
    append(log, *LINES[:100])
    with following(log, state) as watch:
        watch.until(rows=100)
        log.write_text("".join(LINES[100:150]))
        assert has_read(watch, 150) == {"rows_lost"}
        assert 'incremental_info_warning{kind="rows_lost"' in fetch(watch.url + "metrics")[1]
    with following(log, state) as watch:
        assert "truncated" in watch.warnings()["rows_lost"]
        assert (watch.snapshot()["lost"], fetch(watch.url + "readyz")[0]) == (0, 200)


@pytest.mark.slow
def test_a_file_that_was_deleted_while_the_monitor_was_down(log, state):
    append(log, *LINES[:100])
    with following(log, state) as watch:
        watch.until(rows=100)
    log.unlink()
    with following(log, state) as watch:
        eventually(lambda: "source_down" in watch.warnings())
        status, reason = fetch(watch.url + "readyz")
        assert (status, "log.jsonl" in reason, fetch(watch.url + "healthz")[0]) == (503, True, 200)
        append(log, *LINES[100:200])
        assert has_read(watch, 200) == {"rows_lost"}


@pytest.mark.slow
def test_one_state_on_two_files_and_moved_with_its_log(tmp_path):
    a, b, moved = (tmp_path / name for name in ("a", "b", "moved"))
    for folder, lines in ((a, LINES[:100]), (b, LINES[100:107])):
        folder.mkdir()
        append(folder / "log.jsonl", *lines)
    for folder, rows in ((a, 100), (b, 107), (a, 107)):
        with following(folder / "log.jsonl", a / "state") as watch:
            assert has_read(watch, rows) == set()
    shutil.copytree(a, moved)
    shutil.rmtree(a)
    append(moved / "log.jsonl", *LINES[107:120])
    with following(moved / "log.jsonl", moved / "state") as watch:
        assert has_read(watch, 120) == set()


def test_a_header_with_other_names_is_named_and_not_scored(tmp_path):
    (log := tmp_path / "log.csv").write_text("y,c\ncat,1\ndog,2\n")
    with watching(log, *COLUMNS, "--follow") as watch:
        watch.until(rows=2)
        log.rename(tmp_path / "log.csv.1")
        log.write_text("truth,cluster\ncat,1\n")
        (problem,) = watch.until(rows=3, skipped=1)["problems"]
        assert "a header with other names" in problem
