import pickle
import time
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
import scipy.stats
from prometheus_client import CollectorRegistry

import incremental_info as ii
from incremental_info import batch
from incremental_info._reports.strict_json import strict_json
from incremental_info._stream.parts.scores import Scores
from incremental_info._stream.settings import PAIRS
from incremental_info.monitor import Monitor
from tests.helpers.kept import lasting_part
from tests.helpers.streams import agreeing

KEPT = Path(__file__).parents[1] / "data" / "format_1" / "monitor.state"
MINUTE = ii.Sliding(timedelta(minutes=1))


def snapshot_after(monitor, *columns):
    for row in zip(*columns, strict=True):
        monitor.update(*row)
    return monitor.snapshot()


def test_scores_are_those_of_the_window():
    true, pred = agreeing(5000, 6)
    snapshot = snapshot_after(Monitor(window=ii.Sliding(700)), true, pred)
    assert snapshot["scores"] == pytest.approx(batch.scores(true[-700:], pred[-700:]))
    assert (snapshot["rows"], snapshot["total"], snapshot["alarms"]) == (5000, 700, [])


def test_without_labels_and_with_a_reference():
    monitor = Monitor(
        labelled=False,
        window=ii.Sliding(100),
        drift=["size"],
        reference={"prediction": "aabc", "size": range(1000)},
        pseudocount=0,
    )
    for n in range(300):
        monitor.update(None, "ab"[n % 2], features={"size": 2000.5 + n})
    snapshot = monitor.snapshot()
    assert (snapshot["clusters"], snapshot["scores"]) == (
        2,
        {"entropy_pred": pytest.approx(np.log(2))},
    )
    kl = {name: column["scores"]["kl"] for name, column in snapshot["drift"].items()}
    assert kl == pytest.approx(
        {"prediction": scipy.stats.entropy([1, 1, 0], [2, 1, 1]), "size": np.log(10)}
    )
    assert snapshot["drift"]["size"]["moved"][0]["label"] == ">= 899.1"


@pytest.mark.parametrize("window", [ii.Sliding(120), ii.Sliding(timedelta(minutes=2))])
def test_the_first_window_is_the_reference_until_it_is_reset(window):
    monitor = Monitor(window=window)

    def distance(label, times):
        for t in times:
            monitor.update(0, label, t=t)
        scores = monitor.snapshot()["drift"]["prediction"]["scores"]
        return scores and scores["total_variation"]

    assert distance("a", range(119)) is None
    assert distance("a", range(119, 121)) == 0
    assert distance("b", range(121, 250)) > 0.95
    monitor.reset_reference()
    assert distance("b", range(250, 400)) == 0


@pytest.mark.parametrize("window", [ii.Sliding(120), ii.Sliding(timedelta(minutes=2))])
def test_a_batch_of_late_labels_alone_may_come_within_the_first_window(window):
    monitor = Monitor(window=window)
    monitor.update_many([None, None], [0, 1], t=[10, 11], id=["a", "b"])
    monitor.update_many(["x", "y"], [None, None], t=[12, 13], id=["a", "b"])
    assert monitor.snapshot()["scores"]["nmi"] == 1


def test_late_labels_are_joined():
    monitor = Monitor(join_timeout=5, max_pending=3)
    for true, pred, key in [
        (None, "old", 1),
        (None, "new", 1),  # Replaces the first.
        ("b", None, 2),  # A label may come first.
        ("a", None, 1),
        (None, "p", 2),
        (None, "p", None),  # Can never be joined.
        *[(None, "q", key) for key in range(10, 14)],  # One more than the cap.
        *[("c", "r", None)] * 4,
        ("z", None, 11),  # Too late.
    ]:
        monitor.update(true, pred, id=key)
    snapshot = monitor.snapshot()
    assert monitor._stream._pipeline.part(Scores).state.table.storage.cells() == {
        ("a", "new"): 1,
        ("b", "p"): 1,
        ("c", "r"): 4,
    }
    counts = [snapshot[key] for key in ("rows", "skipped", "duplicates", "unmatched", "pending")]
    assert counts == [6, 1, 1, 3, 2]


def test_a_join_times_out_by_event_time():
    monitor = Monitor(join_timeout=timedelta(seconds=10))
    for key, delay in enumerate([10, 11]):
        monitor.update(None, "p", 2.0, 100 * key, id=key)
        monitor.update("y", None, t=100 * key + delay, id=key)
    monitor.advance(1000)
    assert [monitor.snapshot()[key] for key in ("total", "unmatched", "pending")] == [2, 2, 0]


@pytest.mark.parametrize("bad", [time.time() + 1e6, 1e9 + 86_400], ids=["future", "lone"])
@pytest.mark.parametrize("place", [0, 30])
def test_a_time_from_the_future_does_not_empty_the_window(bad, place, caplog):
    times = [1e9 + n for n in range(50)]
    times.insert(place, bad)
    snapshot = snapshot_after(Monitor(window=MINUTE), [0] * 51, [0] * 51, [1] * 51, times)
    # A first row has been counted by the time that the next shows it up.
    expected = (51, 0, 1, 0) if place == 0 and bad < time.time() else (50, 1, 0, 0)
    assert tuple(snapshot[key] for key in ("total", "skipped", "odd_times", "late")) == expected
    assert " far " in caplog.text


def test_a_real_gap_is_believed():
    times = [0, 1, 1e5, 1e5 + 1, 3e5, 5e5]
    snapshot = snapshot_after(Monitor(window=MINUTE), [0] * 6, [0] * 6, [1] * 6, times)
    assert (snapshot["rows"], snapshot["skipped"], snapshot["total"]) == (6, 0, 1)


def test_a_dead_stream_has_no_scores_and_no_gauges():
    monitor, registry = Monitor(name="s", window=MINUTE), CollectorRegistry()
    registry.register(monitor)
    monitor.update("a", 1, t=0)
    assert registry.get_sample_value("incremental_info_nmi", {"stream": "s"}) == 1
    monitor.advance(60)
    assert set(monitor.snapshot()["scores"].values()) == {None}
    assert registry.get_sample_value("incremental_info_nmi", {"stream": "s"}) is None
    assert registry.get_sample_value("incremental_info_rows_total", {"stream": "s"}) == 1


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda c, coin: (c + 1) % 4, {"verdict": "renumbered"}),
        (lambda c, coin: c + 10, {"renumbered": [[str(n), str(n + 10)] for n in range(4)]}),
        (lambda c, coin: np.where(c == 3, 2, c), {"merged": [["2", "3"]], "split": []}),
        (lambda c, coin: np.where((c == 0) & coin, 9, c), {"merged": [], "split": ["0"]}),
        (lambda c, coin: np.where(c == 3, 0, c + 1) % 3, {"verdict": "changed"}),
    ],
)
def test_an_alarm_says_what_became_of_the_clusters(change, expected):
    true, pred = agreeing(5000, 4)
    pred[3000:] = change(pred[3000:], np.random.default_rng(1).random(2000) < 0.5)
    (alarm,) = [a for a in snapshot_after(Monitor(), true, pred)["alarms"] if a["column"] == PAIRS]
    assert 3000 < alarm["row"] < 3300
    assert {key: alarm[key] for key in expected} == expected
    assert alarm["rose"][0]["change"] > 0 > alarm["fell"][0]["change"]


@pytest.mark.parametrize("repeat", [0.0, 0.5, 0.9])
def test_autocorrelation_is_measured_and_raises_no_alarm(repeat):
    random = np.random.default_rng(0)
    stream = np.repeat(random.integers(10, size=60_000), random.geometric(1 - repeat, 60_000))[
        :60_000
    ]
    monitor = Monitor(labelled=False)
    snapshot = snapshot_after(monitor, stream, stream)
    column = snapshot["drift"]["prediction"]
    assert column["autocorrelation"] == pytest.approx(repeat, abs=0.06)
    assert snapshot["alarms"] == []
    assert snapshot_after(monitor, stream[:9000] % 2, stream[:9000] % 2)["alarms"]


def busy_monitor():
    return Monitor(window=ii.Sliding(timedelta(seconds=200)), drift=["x"], join_timeout=50)


def busy_rows(monitor, start, stop):
    """What the kept file holds, up to row 850. Never change it."""
    for n in range(start, stop):
        cluster = (n * n % 7 + (n >= 800)) % 5
        monitor.update(None, cluster, t=n, id=n, features={"x": n * 37 % 101 / 3})
        monitor.update((n - 3) ** 2 % 7, None, t=n, id=n - 3)
    snapshot = monitor.snapshot()
    return strict_json({k: snapshot[k] for k in ("rows", "scores", "pending", "drift", "alarms")})


@pytest.mark.parametrize("stop", [0, 100, 850])
def test_a_loaded_monitor_goes_on_as_if_it_had_never_stopped(stop):
    expected, monitor = busy_rows(busy_monitor(), 0, 1500), busy_monitor()
    assert '"verdict": "' in expected
    busy_rows(monitor, 0, stop)
    for loaded in (Monitor.from_bytes(monitor.to_bytes()), pickle.loads(pickle.dumps(monitor))):
        assert busy_rows(loaded, stop, 1500) == expected


def test_the_kept_file_of_format_1_loads():
    """Its detectors start learning, so only its own alarms are there."""
    loaded, fresh = Monitor.from_bytes(KEPT.read_bytes()), busy_monitor()
    busy_rows(loaded, 850, 1500)
    busy_rows(fresh, 0, 1500)
    # Only the fresh one has seen the renumbering, and taken a new reference for the predictions.
    found, expected = (
        {x: y for x, y in lasting_part(each.snapshot()).items() if "prediction" not in x}
        for each in (loaded, fresh)
    )
    assert found == pytest.approx(expected)
    alarms = loaded.snapshot()["alarms"]
    assert [alarm["id"] for alarm in alarms] == list(range(1, len(alarms) + 1)) != []
    assert all(f"row {alarm['row']:,}" in alarm["text"] for alarm in alarms)


def test_a_refused_row_changes_nothing():
    monitor = Monitor(window=MINUTE, drift=["x"])
    for row in [{"y_pred": []}, {"w": -1}, {"t": None}, {"features": {"x": {}}}]:
        with pytest.raises((TypeError, ValueError)):
            monitor.update(**{"y_true": 1, "y_pred": 1, "t": 0, **row})
    assert monitor.snapshot()["received"] == 0


@pytest.mark.parametrize("ahead", [[3450], [7200, 7201]])
def test_a_live_window_survives_rows_from_a_wrong_clock(ahead):
    offsets = [*range(-3000, -100), *ahead, *range(-100, 0)]
    ones, times = [1] * len(offsets), [time.time() + offset for offset in offsets]
    snapshot = snapshot_after(
        Monitor(window=ii.Sliding(timedelta(hours=1))), ones, ones, ones, times
    )
    assert (snapshot["total"], snapshot["skipped"], snapshot["late"]) == (3000, len(ahead), 0)


def test_a_leap_of_months_waits_for_the_next_row():
    monitor = Monitor(window=MINUTE)
    totals = [snapshot_after(monitor, [0], [0], [1], [t])["total"] for t in (0, 1, 3e7, 2)]
    assert (totals, monitor.snapshot()["skipped"]) == ([1, 2, 2, 3], 1)


def test_a_future_time_does_not_end_the_joins():
    monitor = Monitor()
    for true, pred, offset, key in [(None, 1, -9, 1), (None, 1, 7200, 2), (1, None, -5, 1)]:
        monitor.update(true, pred, t=time.time() + offset, id=key)
    assert [monitor.snapshot()[key] for key in ("rows", "skipped", "unmatched")] == [1, 1, 0]


def test_a_column_whose_key_is_gone_has_no_scores():
    monitor = Monitor(labelled=False, window=ii.Sliding(100), drift=["x"])
    for n in range(450):
        monitor.update(None, 0, features={"x": n % 3} if 50 < n < 300 else {})
    column = monitor.snapshot()["drift"]["x"]
    assert (column["has_reference"], column["scores"]) == (True, None)


def test_an_alarm_names_the_cluster_that_swallows_many_classes():
    true, pred = agreeing(12_000, 100)
    pred[10_000:] = 3
    alarm = next(a for a in snapshot_after(Monitor(), true, pred)["alarms"] if a["column"] == PAIRS)
    assert alarm["rose"][0]["label"] == "any → 3"


def test_monitors_share_a_registry():
    registry = CollectorRegistry(auto_describe=True)
    for name in "ab":
        registry.register(Monitor(name=name))
    assert registry.get_sample_value("incremental_info_rows_total", {"stream": "b"}) == 0
