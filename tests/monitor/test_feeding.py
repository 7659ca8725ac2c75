"""Results depend on the rows alone: not on how they are cut, on a restart, or on a reader."""

import threading
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import incremental_info as ii
from incremental_info import batch
from incremental_info._stream.parts.column import ColumnDrift
from incremental_info.monitor import Monitor
from tests.helpers.cutting import fed, lasting, results, roughly
from tests.helpers.streams import agreeing
from tests.helpers.watching import eventually

MINUTE = ii.Sliding(timedelta(minutes=1))
WINDOWS = [None, ii.Sliding(5), MINUTE, ii.Fading(3), ii.Fading(timedelta(seconds=30))]


def in_bulk(monitor, rows):
    true, pred, w, t, ids, values = map(list, zip(*rows, strict=True))
    monitor.update_many(true, pred, w, t, id=ids, features={"x": values})


rows = st.tuples(
    st.sampled_from([None, "a", "b"]),
    st.sampled_from([None, 0, 1, 2]),
    st.sampled_from([1, 1, 0, 0.3, 2e9]),
    st.sampled_from([0, 10, 50, 70, 130, 5000, 90_000, 1e7, 9e9]).map(lambda t: 1.6e9 + t),
    st.sampled_from([None, None, 1, 2, 3]),
    st.sampled_from([None, 1, 1.0, 2.5, 7, "text", True, np.inf]),
)
cuts = st.lists(st.tuples(st.lists(rows, min_size=1, max_size=9), st.booleans(), st.booleans()))


@given(cuts, st.sampled_from(WINDOWS), st.sampled_from([3, timedelta(minutes=1)]), st.booleans())
def test_any_cuts_reads_and_restarts_give_what_the_loop_gives(parts, window, timeout, labelled):
    looped, cut = (
        Monitor(window=window, drift=["x"], join_timeout=timeout, max_pending=2, labelled=labelled)
        for _ in range(2)
    )
    for part, read, restart in parts:
        for true, pred, w, t, key, x in part:
            looped.update(true, pred, w, t, id=key, features={"x": x})
        in_bulk(cut, part)
        if read:
            cut.snapshot()
        if restart:
            cut = Monitor.from_bytes(cut.to_bytes())
    assert lasting(cut) == lasting(looped)
    assert cut.history() == looped.history()


@pytest.mark.parametrize("window", [ii.Sliding(700), MINUTE, ii.Fading(300)])
def test_a_long_stream_gives_the_same_alarms_and_curves_however_it_is_cut(window):
    random, (true, pred) = np.random.default_rng(0), agreeing(12_000, 5)
    pred[8000:] = (pred[8000:] + 1) % 4
    x = np.where(random.random(12_000) < 0.1, np.nan, random.normal(np.arange(12_000) > 6000))
    t = np.arange(12_000) / 10 + random.integers(-70, 1, 12_000) * (random.random(12_000) < 0.05)
    true = np.where(random.random(12_000) < 0.2, None, true)
    site, found = random.integers(4, size=12_000), []
    for size in (12_000, 997, 31):
        alerts = ["purity < 0.7", "js:x > 0.05 for 20s"]
        monitor = Monitor(window=window, drift=["x"], by="site", challengers="new", alerts=alerts)
        for part in (slice(start, start + size) for start in range(0, 12_000, size)):
            features = {"x": x[part], "site": site[part], "new": true[part]}
            monitor.update_many(true[part], pred[part], t=t[part], features=features)
            monitor = Monitor.from_bytes(monitor.to_bytes()) if size == 997 else monitor
        ranges = [monitor.history(start) for start in (None, 1100)]
        found.append((lasting(monitor), ranges, monitor.events()))
    assert len(found[0][0]["alarms"]) >= 2
    assert {event["kind"] for event in found[0][2]} >= {"alarm", "firing"}
    assert found[0] == found[1] == found[2]


def test_a_point_of_a_curve_is_the_score_at_its_row():
    true, pred = agreeing(3000, 4)
    monitor = Monitor(window=ii.Sliding(100), measures=["nmi"])
    monitor.update_many(true, pred)
    history = monitor.history()
    assert len(history["row"]) == 375
    for row, nmi in zip(history["row"], history["curves"]["nmi"]["last"], strict=True):
        window = slice(max(0, row - 100), row)
        assert nmi == pytest.approx(batch.scores(true[window], pred[window])["nmi"], abs=1e-5)


@pytest.mark.parametrize(
    "frame", [dict, pd.DataFrame, pl.DataFrame, lambda data: pl.DataFrame(data).to_arrow()]
)
def test_features_may_come_from_any_library(frame):
    data = {
        "price": [None if n % 9 == 0 else n * 37 % 101 / 3 for n in range(300)],
        "count": [n * n % 31 for n in range(300)],
        "site": ["abc"[n * n % 3] for n in range(300)],
        "unused": [[n] for n in range(300)],
    }
    looped, bulk = (
        Monitor(labelled=False, window=ii.Sliding(100), drift=["price", "count", "site"])
        for _ in range(2)
    )
    for n in range(300):
        looped.update(None, n % 2, t=n, features={name: each[n] for name, each in data.items()})
    bulk.update_many(None, np.arange(300) % 2, t=np.arange(300), features=frame(data))
    assert lasting(bulk) == lasting(looped)
    assert bulk.snapshot()["drift"]["price"]["scores"]["js"] > 0


def test_the_callers_arrays_may_be_reused():
    buffers, copied, reusing = np.zeros((3, 50)), *(Monitor(drift=["x"]) for _ in range(2))
    labels = np.zeros(50, np.int64)
    for start in range(0, 1500, 50):
        buffers[:] = np.arange(start, start + 50) ** [[0], [1], [2]] % 97
        labels[:] = np.arange(start, start + 50) ** 2 % 7 * (start % 100 == 0)
        for monitor, (w, t, x), y in (
            (copied, buffers.copy(), labels.copy()),
            (reusing, buffers, labels),
        ):
            monitor.update_many(y, y, w, t, features={"x": x})
    assert lasting(reusing) == lasting(copied)


@pytest.mark.parametrize(
    "mistake",
    [
        {"y_pred": [1]},
        {"y_true": [1, []]},
        {"w": [1, -1]},
        {"t": None},
        {"t": [0, None]},
        {"id": [1]},
        {"features": {"x": [1]}},
        {"features": {"x": [1, {}]}},
        {"features": {"x": 1.5}},
        {"features": [{"x": 1}, {"x": 2}]},
        {"y_true": None, "y_pred": None},
    ],
    ids=str,
)
def test_a_refused_batch_changes_nothing(mistake):
    monitor = Monitor(window=MINUTE, drift=["x"])
    before = monitor.to_bytes()
    with pytest.raises((TypeError, ValueError)):
        monitor.update_many(**{"y_true": [1, 1], "y_pred": [1, 1], "t": [0, 0], **mistake})
    assert monitor.to_bytes() == before


@pytest.mark.parametrize("look", [False, True])
def test_a_wrong_time_is_held_until_the_next_row_shows_it_up(look):
    monitor = Monitor(window=MINUTE)
    monitor.update_many([0] * 101, [0] * 101, t=[*range(100), 86_400])
    if look:
        assert [monitor.snapshot()[key] for key in ("total", "held")] == [60, 1]
    monitor.update(0, 0, t=100)
    snapshot = monitor.snapshot()
    assert (snapshot["total"], snapshot["skipped_by"]) == (60, {"bad_time": 1})


def test_rows_of_weight_zero_raise_no_alarm_and_have_no_say_in_the_reference():
    monitor, labels = Monitor(drift=["x"]), np.random.default_rng(0).integers(3, size=9000)
    for part in (labels[:300], labels[300:]):
        monitor.update_many(part, part, features={"x": part})
        ghosts = ["ghost"] * 600
        monitor.update_many(ghosts, ghosts, w=0, features={"x": ghosts})
    snapshot = monitor.snapshot()
    assert snapshot["alarms"] == []
    assert "ghost" not in str(snapshot["drift"])


def test_a_row_without_a_time_stands_at_the_latest_one():
    monitor = Monitor()
    monitor.update_many([0] * 4, [0] * 4, t=[None, 50, None, 40])
    monitor.update(0, 0)
    assert (monitor.snapshot()["event_time"], monitor.snapshot()["rows"]) == (50, 5)


@pytest.mark.slow
def test_columns_on_threads_give_what_short_batches_give():
    true, pred = agreeing(30_000, 5)
    numbers = np.random.default_rng(0).normal(size=(6, 30_000))
    numbers[::2, 20_000:] += 1
    settings = {"columns": dict(zip("abcdef", numbers, strict=True)), "drift": list("abcdef")}
    whole, cut = (
        fed(true, pred, t=np.arange(30_000), cuts=x, **settings)
        for x in ((), range(999, 30_000, 2999))
    )
    assert [alarm["column"] for alarm in whole.snapshot()["alarms"]].count("c") == 1
    assert results(whole) == roughly(results(cut))


# With few columns, the whole window is in the first slice.
@pytest.mark.parametrize(("columns", "rows_before"), [(8, 0), (31, 65_536)])
@pytest.mark.parametrize("length", [80_000, timedelta(seconds=80_000)], ids=["rows", "time"])
def test_a_reader_does_not_wait_while_long_first_windows_become_references(
    monkeypatch, columns, rows_before, length
):
    numbers = np.random.default_rng(0).normal(size=(columns, 90_000))
    features = {f"x{place}": column for place, column in enumerate(numbers)}
    monitor, seen = Monitor(drift=features, window=ii.Sliding(length)), []
    adopt = ColumnDrift._adopt_first_window

    def read_and_adopt(*arguments):
        reader = threading.Thread(target=lambda: seen.append(monitor.snapshot()["rows"]))
        reader.start()
        reader.join(20)
        assert not reader.is_alive()
        return adopt(*arguments)

    monkeypatch.setattr(ColumnDrift, "_adopt_first_window", read_and_adopt)
    monitor.update_many(*agreeing(90_000, 5), features=features, t=1.7e9 + np.arange(90_000))
    assert (seen, monitor.snapshot()["rows"]) == ([rows_before] * (columns + 1), 90_000)


def test_a_read_within_a_read_does_not_queue_behind_another_thread():
    stream, found = Monitor()._stream, []

    def read_twice():
        with stream.reading():
            threading.Thread(target=stream.snapshot, daemon=True).start()
            eventually(stream._next_in_line.locked)
            found.append(stream.snapshot()["rows"])

    threading.Thread(target=read_twice, daemon=True).start()
    assert eventually(lambda: found, seconds=10) == [0]


def test_short_batches_that_wait_are_copied_and_keep_their_order_with_single_rows():
    random = np.random.default_rng(0)
    true, pred = random.integers(5, size=(2, 3000))
    price, weights, times = random.normal(size=3000), random.integers(1, 4, 3000), np.arange(3000)
    vectors = random.normal(size=(3000, 8))
    settings = {"window": ii.Sliding(700), "drift": ["price"], "features": ["vector"]}
    whole, in_parts = Monitor(**settings), Monitor(**settings)
    whole.update_many(true, pred, weights, times, features={"price": price, "vector": vectors})
    for start in range(0, 3000, 10):
        rows = slice(start, start + 10)
        columns = [each[rows].copy() for each in (true, pred, weights * 1.0, times, price, vectors)]
        if start % 70:
            in_parts.update_many(*columns[:4], features={"price": columns[4], "vector": columns[5]})
        else:
            for *row, x, vector in zip(*columns, strict=True):
                in_parts.update(*row, features={"price": x, "vector": vector})
        for each in columns:
            each[:] = 1  # The caller reuses its arrays.
        with pytest.raises(ValueError, match="weight"):
            in_parts.update_many([0, 1], [0, 1], w=[1, -1])
    assert results(in_parts) == roughly(results(whole))


def test_a_listener_has_heard_of_a_short_batch_when_the_call_returns():
    heard = []
    monitor = Monitor(alerts=["nmi < 0.5 for 100"], on_event=heard.append)
    for _ in range(13):
        monitor.update_many([0, 1] * 5, [0] * 10)
    assert [(event["kind"], event["row"]) for event in heard] == [("firing", 130)]
