import json
import random
import shutil
import signal
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from incremental_info import batch
from incremental_info._reading.blocks import Request
from incremental_info._reading.guessing.times import TimeFormat
from incremental_info._reading.values import labels_of
from incremental_info._sources.kafka import TopicReader
from tests.helpers.running import readings, refusal, strict, write_csv
from tests.helpers.watching import (
    COLUMNS,
    append,
    eventually,
    fetch,
    json_lines,
    scores_of,
    watching,
)

KEPT = Path(__file__).parents[1] / "data" / "format_1" / "checkpoint.state"


def test_a_file_gives_what_score_gives_and_bad_rows_are_skipped(log):
    lines = [
        line.replace("}", f', "t": {1e9 + n}, "w": 2}}') for n, line in enumerate(json_lines(900))
    ]
    options = *COLUMNS, "--window", "5min", "--time", "t", "--weight", "w"
    append(log, *lines)
    (expected,) = readings("score", log, *options)
    good = json.loads(lines[500])
    faults = [{"t": 4e9}, {"t": 1e12}, {"t": "01/02/2024"}, {"w": -1}, {"w": "1,250"}, {"c": [1]}]
    bad = [
        json.dumps(good | fault) + "\n" for fault in [*faults, {"w": 2**53}, {"y": None, "w": 0}]
    ]
    log.write_text("".join(["oops\n", *lines[:500], *bad, '{"y": \n', *lines[500:]]))
    with watching(log, *options, "--format", "json") as watch:
        snapshot = watch.until(status="ended")
        assert {key: snapshot[key] for key in expected} == expected | {"skipped": 10}
        counts = dict.fromkeys(["late", "pending", "unmatched", "duplicates"], 0)
        expected |= {"skipped": 10, **counts, "verdict": snapshot["verdict"]}
        assert strict(watch.process.stdout.readline()) == expected
        assert fetch(watch.url + "healthz") == (200, "ok\n")
        watch.process.terminate()
        assert "line 510" in watch.process.communicate()[1]
        assert watch.process.returncode == 0


def test_following_through_half_lines_rotation_and_truncation(log):
    lines = json_lines(400)
    with watching(log, *COLUMNS, "--follow") as watch:
        assert set(watch.until(status="waiting")["scores"].values()) == {None}
        append(log, *lines[:100], lines[100][:9])
        watch.until(rows=100)
        append(log, lines[100][9:], *lines[101:150])
        log.rename(rotated := log.with_suffix(".1"))
        log.touch()
        time.sleep(0.8)
        append(rotated, *lines[150:200])
        append(log, *lines[200:300])
        watch.until(rows=300)
        log.write_text("".join(lines[300:]) + "\n" * 5000)  # Longer than what it replaces.
        snapshot = watch.until(rows=400)
    assert (snapshot["scores"], snapshot["skipped"]) == (scores_of(lines), 0)


@pytest.mark.slow
def test_a_followed_csv_may_lose_its_header_or_hold_a_stray_quote(tmp_path):
    path = write_csv(tmp_path / "log.csv", "yc", [(1, 2)] * 5)
    with watching(path, *COLUMNS, "--follow") as watch:
        watch.until(rows=5)
        path.write_text("\0\0\0\ncut\n3,4\n")
        watch.until(rows=6)
        path.write_text('c,y\n"7,8\n' + "7,8\n" * 30)
        assert watch.until(rows=36)["skipped"] == 2


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.slow
def test_a_signal_saves_and_a_pipe_adds_to_what_was_saved(state, number):
    lines = json_lines(60)
    for rows in (30, 60):
        with watching("-", *COLUMNS, "--state", state) as watch:
            watch.process.stdin.writelines(lines[rows - 30 : rows])
            watch.process.stdin.flush()
            snapshot = watch.until(rows=rows)
            watch.process.send_signal(number)
            assert watch.process.wait(30) == 0
    assert snapshot["scores"] == scores_of(lines)


@pytest.mark.slow
def test_silence_expires_a_live_stream_but_not_a_replay(tmp_path):
    options = *COLUMNS, "--follow", "--window", "2s", "--time", "t"
    old = write_csv(tmp_path / "old.csv", "yct", [(1, 1, 1e9)])
    new = write_csv(tmp_path / "new.csv", "yct", [(1, 1, time.time())])
    with watching(old, *options) as replay, watching(new, *options) as live:
        assert live.until(rows=1, total=0)["scores"]["nmi"] is None
        assert replay.until(rows=1)["total"] == 1


@contextmanager
def trickling(send, lines):
    def run():
        for start in range(0, len(lines), 100):
            send(lines[start : start + 100])
            time.sleep(0.02)

    (thread := threading.Thread(target=run)).start()
    yield
    thread.join()


def survive_kills(arguments, state, rows):
    draw = random.Random(0)
    for _ in range(4):
        with watching(*arguments, "--state", state):
            time.sleep(draw.uniform(0.05, 1.6))
    assert state.exists()
    with watching(*arguments, "--state", state) as watch:
        watch.until(received=rows)
        time.sleep(0.3)  # For any row that is counted twice.
        return watch.snapshot()


@pytest.mark.slow
def test_kill_9_on_a_file_loses_nothing(log, state):
    def halves(n, line):
        row = json.loads(line)
        return f'{{"id": {n}, "y": {row.pop("y")}}}\n', json.dumps(row | {"id": n}) + "\n"

    pairs = json_lines(8000) + json_lines(7000, k=9)
    labels, predictions = zip(*(halves(*each) for each in enumerate(pairs)), strict=True)
    lines = [*predictions[:500]]
    lines += [line for pair in zip(predictions[500:], labels, strict=False) for line in pair]
    arguments = log, *COLUMNS, "--id", "id", "--drift", "x", "--window", 9000, "--follow"
    with trickling(lambda part: append(log, *part), lines):
        broken = survive_kills(arguments, state, len(lines))
    with watching(*arguments) as watch:
        unbroken = watch.until(received=len(lines))
    for snapshot in (broken, unbroken):
        snapshot["alarms"] = [alarm | {"time": None} for alarm in snapshot["alarms"]]
    assert broken["scores"] == scores_of(pairs[5500:14_500])
    assert broken["alarms"]
    for key in ("rows", "received", "skipped", "pending", "drift", "alarms"):
        assert broken[key] == unbroken[key]


def test_a_misspelled_kafka_setting_is_named(tmp_path):
    (config := tmp_path / "client.properties").write_text("# a comment\nsasl.pasword = secret\n")
    options = "--port", 0, "--kafka-config", config
    assert "sasl.pasword" in refusal("watch", "kafka://127.0.0.1:1/topic", *COLUMNS, *options)


@pytest.mark.parametrize("read", [0, 100])
@pytest.mark.slow
def test_a_file_rotated_while_the_monitor_was_down(log, state, read):
    lines, arguments = json_lines(300), (log, *COLUMNS, "--follow", "--state", state)
    append(log, *lines[:read])
    with watching(*arguments):
        eventually(state.exists)
    append(log, *lines[read:200])
    log.rename(f"{log}.1")
    append(log, *lines[200:])
    with watching(*arguments) as watch:
        assert watch.until(rows=300)["scores"] == scores_of(lines)


def test_the_kept_state_of_format_1_resumes_and_refuses_other_settings(tmp_path, state):
    """It was saved after the first 40 rows."""
    rows = [(n % 3, n * n % 5) for n in range(70)]
    path = write_csv(tmp_path / "kept.csv", "yc", rows)
    shutil.copy(KEPT, state)
    arguments = path, *COLUMNS, "--state", state
    assert "--window" in refusal("watch", *arguments, "--window", 51)
    assert "--weight" in refusal("watch", *arguments, "--window", 50, "--weight", "y")
    assert "not a state" in refusal("watch", "-", *COLUMNS, "--state", path)
    assert state.read_bytes() == KEPT.read_bytes()
    with watching(*arguments, "--window", 50) as watch:
        snapshot = watch.until(status="ended")
    assert snapshot["rows"] == 70
    assert snapshot["scores"] == pytest.approx(batch.scores(*zip(*rows[20:], strict=True)))


@pytest.mark.parametrize("last_newline", ["", "\n"])
@pytest.mark.slow
def test_a_finished_file_may_grow_before_the_restart(log, state, last_newline):
    lines = json_lines(20)
    for rows in (10, 20):
        log.write_text("".join(lines[:rows]).rstrip() + last_newline)
        with watching(log, *COLUMNS, "--state", state) as watch:
            whole = lines[: rows if last_newline else rows - 1]
            assert watch.until(status="ended")["scores"] == scores_of(whole)
            assert ("waits for the next run" in "".join(watch.stop())) != bool(last_newline)
    log.write_text("".join(lines[1:]))
    assert "not the file" in refusal("watch", log, *COLUMNS, "--state", state, "--port", 0)


def test_a_reference_file(tmp_path):
    reference = write_csv(tmp_path / "before.csv", ["C", "x"], [(n % 2, n) for n in range(1000)])
    path = write_csv(tmp_path / "now.csv", "cx", [(n % 2, 5000 + n) for n in range(600)])
    with watching(path, "--pred", "c", "--drift", "x", "--reference", reference) as watch:
        snapshot = watch.until(status="ended")
    assert snapshot["drift"]["c"]["scores"]["js"] == pytest.approx(0)
    assert snapshot["drift"]["x"]["scores"]["total_variation"] == pytest.approx(0.9, abs=0.01)
    assert snapshot["alarm_counts"] == {"c": 0, "x": 1}


def test_mistakes(log):
    append(log, *json_lines(3))
    assert "no column 'z'" in refusal("watch", log, "--pred", "z", "--port", 0)
    assert "No such file" in refusal("watch", f"{log}.gone", "--pred", "c")
    assert "kafka://host:port/topic" in refusal("watch", "kafka://", "--pred", "c")
    with watching(log, *COLUMNS) as watch:
        port = watch.url.split(":")[2].strip("/")
        assert "--port" in refusal("watch", log, *COLUMNS, "--port", port)


def test_a_kafka_backlog_is_merged_by_time(kafka):
    (address, send), lines = kafka, []
    for n, line in enumerate(json_lines(15_000)):
        row = json.loads(line) | {"id": n, "t": 1.7e9 + n}
        lines += [json.dumps(row | {"y": None}), json.dumps(row | {"c": None, "t": row["t"] + 1})]
    send([*lines[:900], '{"id": "x", "c": 1, "t": 1.9e9}', "junk", *lines[900:]])
    with watching(address, *COLUMNS, "--id", "id", "--time", "t", "--window", "5min") as watch:
        snapshot = watch.until(received=len(lines))
    counts = [snapshot[key] for key in ("rows", "unmatched", "late", "skipped", "total")]
    assert counts == [15_000, 0, 0, 2, 300]


def test_kafka_from_the_end_misses_nothing_while_down(kafka, state):
    (address, send), lines = kafka, json_lines(60)
    arguments = address, *COLUMNS, "--state", state, "--kafka-option", "auto.offset.reset=latest"
    send(lines[:10])
    with watching(*arguments):
        eventually(state.exists)
    send(lines[10:])
    with watching(*arguments) as watch:
        assert watch.until(rows=50)["scores"] == scores_of(lines[10:])


@pytest.mark.slow
def test_a_live_stream_that_died_still_expires_after_a_restart(tmp_path, state):
    path = write_csv(tmp_path / "live.csv", "yct", [(1, 1, time.time())])
    arguments = path, *COLUMNS, "--follow", "--window", "3s", "--time", "t", "--state", state
    with watching(*arguments) as watch:
        watch.until(rows=1)
        watch.process.terminate()
        watch.process.wait(30)
    with watching(*arguments) as watch:
        assert watch.until(total=0)["rows"] == 1


def test_stray_quotes_and_bytes_cost_only_their_own_rows():
    good = b"a,1\n" * 50
    with watching("-", *COLUMNS, "--encoding", "cp1252") as watch:
        watch.process.stdin.buffer.write(
            b"y,c\n" + good.join([b'"a,1\n', b'"a,1\n', b"\x81,1\n", b""])
        )
        watch.process.stdin.flush()
        assert watch.until(rows=150)["skipped"] == 3


@pytest.mark.slow
def test_a_partition_that_runs_ahead_is_paused_and_loses_nothing(kafka, monkeypatch):
    monkeypatch.setattr("incremental_info._sources.time_merge._MOST_WAITING", 20)
    monkeypatch.setattr("incremental_info._sources.kafka._BATCH", 200)
    address, send = kafka
    send([json.dumps({"t": n}) for n in range(2000)])
    times = []
    for delivery in TopicReader(address, {}, Request(["t"]), print, "t", TimeFormat()).deliveries(
        None
    ):
        if delivery is None:
            break
        if delivery.block:
            times += map(int, labels_of(delivery.block.fields["t"]).listed())
    assert sorted(times) == list(range(2000))
    assert max(abs(time - place) for place, time in enumerate(times)) < 60


def test_a_decimal_comma_is_remembered_and_a_missing_measure_explained(tmp_path, state):
    path = write_csv(tmp_path / "log.csv", "ycw", [("a", 1, "2,5")], ";")
    arguments = path, *COLUMNS, "--weight", "w", "--measures", "ami,nmi", "--state", state
    with watching(*arguments, "--follow") as watch:
        assert watch.until(total=2.5)["scores"] == {"ami": None, "nmi": 1.0}
        append(path, "b;2;1,250\n")
        watch.until(total=3.75)
        watch.process.terminate()
        assert "fractional, there is no 'ami'" in watch.process.communicate()[1]
    append(path, "b;2;1,125\n")
    with watching(*arguments, "--follow") as watch:
        assert watch.until(total=4.875)["skipped"] == 0


def test_a_file_is_its_own_reference_with_weights_gaps_and_late_labels(log):
    records = [
        {"id": n, "c": "ab"[n % 2], "w": 9 - 8 * (n % 2), "x": None if n % 5 == 0 else n % 7}
        for n in range(400)
    ]
    records[::3] = [{k: v for k, v in each.items() if k != "x"} for each in records[::3]]
    append(log, *(json.dumps(each) + "\n" for each in [*records, *[{"id": "7.0", "y": 1}] * 50]))
    options = "--weight", "w", "--id", "id", "--drift", "x", "--reference", log
    with watching(log, *COLUMNS, *options) as watch:
        snapshot = watch.until(status="ended")
        assert "came again with a label" in watch.stop()[1]
    drift = snapshot["drift"]
    assert (snapshot["rows"], snapshot["duplicates"]) == (1, 48)
    assert [drift[name]["scores"]["js"] for name in "cx"] == pytest.approx([0, 0], abs=1e-12)
