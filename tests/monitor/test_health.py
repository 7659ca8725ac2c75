"""A monitor says what is wrong with its stream."""

import json
import time
from datetime import timedelta

import numpy as np
import pytest

import incremental_info as ii
from incremental_info._stream.stream import Stream
from incremental_info.monitor import Monitor
from tests.helpers.running import readings
from tests.helpers.streams import agreeing
from tests.helpers.watching import COLUMNS, append, eventually, json_lines, watching


def kinds(monitor):
    return {warning["kind"] for warning in monitor.snapshot()["warnings"]}


def test_labels_that_stop_and_come_back(caplog):
    monitor, ids = Monitor(), np.arange(3000)
    monitor.update_many(None, ids[:300] % 3, id=ids[:300])
    assert kinds(monitor) == set()  # They may be on their way.
    for start in range(0, 900, 300):
        monitor.update_many(ids[:300] % 3, None, id=ids[start : start + 300])
        monitor.update_many(None, ids[:300] % 3, id=ids[start + 300 : start + 600])
        assert kinds(monitor) == set()
    monitor.update_many(None, ids[2000:] % 3, id=ids[2000:])
    assert kinds(Monitor.from_bytes(monitor.to_bytes())) == {"labels_stopped"}
    assert "have had no label" in caplog.text
    monitor.update(1, None, id=2000)
    assert kinds(monitor) == set()


def test_labels_that_never_come_are_missed_once_a_join_has_timed_out():
    monitor = Monitor(join_timeout=100)
    monitor.update_many(None, [0] * 200, id=range(200))
    assert kinds(monitor) == {"labels_stopped"}


def test_a_column_under_another_name():
    monitor = Monitor(drift=["price"])
    for _ in range(10):
        monitor.update(1, 1, features={"Price": 1.0})
    (warning,) = monitor.snapshot()["warnings"]
    assert (warning["kind"], "'price'" in warning["text"]) == ("column_absent", True)
    monitor.update(1, 1, features={"price": None})
    assert kinds(monitor) == set()


@pytest.mark.slow
def test_the_reasons_for_skipping_add_up_and_outlast_a_restart(log, state):
    good = {"y": 1, "c": 1, "t": 1e9, "w": 1}
    faults = [{"y": None}, {"c": ""}, {"t": "soon"}, {"w": -1}, {"w": 2e9}, {"c": [1]}]
    append(log, *(json.dumps(good | fault) + "\n" for fault in [{}, *faults]), *["oops\n"] * 30)
    options = "--time", "t", "--window", "1h", "--weight", "w", "--state", state, "--follow"
    expected = {"bad_time": 1, "bad_weight": 2, "empty_label": 2, "malformed": 31}
    for _ in range(2):
        with watching(log, *COLUMNS, *options) as watch:
            assert watch.until(skipped=36)["skipped_by"] == expected
            assert "not JSON" in watch.warnings()["all_skipped"]
            assert "Warning: The last" in watch.stop()[1]
    with watching(log, *COLUMNS, *options) as watch:
        append(log, json.dumps(good) + "\n")
        eventually(lambda: set(watch.warnings()) == {"many_skipped"})


def test_a_producer_that_died_before_a_restart_is_stalled(monkeypatch):
    monitor = Monitor(window=ii.Sliding(9))
    monitor.update(1, 1)
    saved = monitor.to_bytes()
    time.sleep(0.2)
    monkeypatch.setattr("incremental_info._stream.intake.throughput._STALLED_AFTER", 0)
    snapshot = Monitor.from_bytes(saved).snapshot()
    assert (snapshot["status"], Monitor().snapshot()["status"]) == ("stalled", "waiting")
    assert snapshot["silence"] == snapshot["age"] >= 0.2


@pytest.mark.parametrize(("key", "expected"), [("x", set()), ("z", {"column_absent"})])
def test_a_key_that_the_records_lack(log, key, expected):
    append(log, *json_lines(50))
    with watching(log, *COLUMNS, "--drift", key, "--follow") as watch:
        watch.until(rows=50)
        assert set(watch.warnings()) == expected


def test_curves_carry_over_into_another_base():
    monitor = Monitor(measures=["mutual_info", "nmi"])
    monitor.update_many(np.arange(100) % 2, np.arange(100) % 2)
    bits = Monitor(measures=["purity", "mutual_info"], base=2)
    bits._start(Stream(bits._stream.settings, monitor._stream.to_state()))
    purity, information = (
        bits.history()["curves"][x]["last"][-1] for x in ("purity", "mutual_info")
    )
    assert (purity, information) == (None, pytest.approx(1, abs=1e-4))


def well(**settings):
    monitor = Monitor(**settings)
    monitor.update_many(*agreeing(3000, 5), t=1.7e9 + np.arange(3000))
    assert monitor.snapshot()["verdict"]["state"] == "ok"
    return monitor


def warned(monitor):
    snapshot = monitor.snapshot()
    assert snapshot["verdict"]["state"] == ("attention" if snapshot["warnings"] else "ok")
    return {warning["kind"]: warning["text"] for warning in snapshot["warnings"]}


@pytest.mark.parametrize("window", [ii.Sliding, ii.Fading])
def test_rows_that_are_late(window):
    monitor = well(window=window(timedelta(minutes=5)))
    monitor.update_many(*agreeing(2000, 5), t=1.6e9 + np.arange(2000))
    assert set(warned(monitor)) == {"rows_late"}
    monitor.update_many(*agreeing(500, 5), t=1.7e9 + 3000 + np.arange(500))
    assert warned(monitor) == {}


@pytest.mark.parametrize(("one_in", "expected"), [(10, {"many_skipped"}), (-50, set())])
def test_many_rows_that_are_skipped(one_in, expected):
    monitor, (true, pred) = well(), agreeing(2000, 5)
    monitor.update_many(true, np.where((np.arange(2000) % one_in == 0) == (one_in > 0), pred, None))
    assert set(warned(monitor)) == expected


def halves(monitor, rows, lag, label_id=lambda n: n):
    for n in rows:
        monitor.update(None, n % 5, t=1.7e9 + 3000 + n, id=n)
        monitor.update((n - lag) % 5, None, t=1.7e9 + 3000 + n, id=label_id(n - lag))


def test_ids_that_stop_matching():
    halves(monitor := well(), range(500), 0)
    halves(monitor, range(500, 1000), 0, str)
    assert "spell their ids alike" in warned(monitor)["labels_unmatched"]


def test_labels_that_come_too_late_are_told_the_timeout_that_would_do():
    halves(monitor := well(join_timeout=timedelta(minutes=2)), range(1500), 600)
    assert "came 10min after it and the join timeout is 2min" in warned(monitor)["labels_unmatched"]


def test_labels_may_come_first():
    halves(monitor := well(), range(2000), -5)
    assert warned(monitor) == {}


@pytest.mark.parametrize(
    "window", [ii.Sliding(20), ii.Fading(20), ii.Sliding(timedelta(seconds=9))]
)
def test_a_rule_that_cannot_fire(window):
    monitor = Monitor(window=window, alerts=["nmi < 0.5"])
    monitor.update_many(*agreeing(3000, 5), t=np.arange(3000))
    assert "nmi < 0.5" in warned(monitor)["rule_cannot_fire"]


def test_silence_is_a_warning_only_if_it_is_unusual(monkeypatch):
    monitor, now = well(), time.monotonic

    def after(seconds):
        monkeypatch.setattr(time, "monotonic", lambda: now() + seconds)
        return set(warned(monitor))

    assert (after(50), after(600)) == (set(), {"source_silent"})
    monitor.update_many([1], [1])
    assert (after(601), after(1300), after(3000)) == (set(), set(), {"source_silent"})


def test_a_few_bad_lines_are_no_flood(log):
    lines = [
        line[:12] + "\n" if n % 200 == 199 else line for n, line in enumerate(json_lines(20_000))
    ]
    append(log, *lines)
    (result,) = readings("watch", log, *COLUMNS, "--once")
    assert (result["skipped"], result["verdict"]["state"]) == (100, "ok")
