"""A few wrong times do not capture the clock."""

from datetime import timedelta

import numpy as np
import pytest

import incremental_info as ii
from incremental_info.monitor import Monitor
from tests.helpers.cutting import lasting
from tests.helpers.streams import clustered

START, YEAR = 1.7e9, 365 * 86_400
FIVE_MINUTES = ii.Sliding(timedelta(minutes=5))
TRUE, PRED = clustered((10_000, 1), (10_000, 0), k=5)


def monitor_at(times, size=20_000, **settings):
    monitor = Monitor(alerts=["nmi < 0.5 for 10min"], **settings)
    for part in (slice(start, start + size) for start in range(0, 20_000, size)):
        monitor.update_many(TRUE[part], PRED[part], t=times[part])
        monitor = Monitor.from_bytes(monitor.to_bytes()) if size < 20_000 else monitor
    return monitor


@pytest.mark.parametrize(
    "window", [FIVE_MINUTES, ii.Sliding(1000), ii.Fading(timedelta(minutes=2))], ids=str
)
@pytest.mark.parametrize("ahead", [YEAR, 9 * 3600, 3000])
@pytest.mark.parametrize(
    ("first", "rows"), [(5000, 1), (5000, 2), (5000, 19), (5000, 300), (0, 1), (0, 7)]
)
def test_the_clock_follows_the_bulk_of_the_rows(first, rows, ahead, window):
    times = START + np.arange(20_000)
    times[first : first + rows] += ahead
    snapshot = (monitor := monitor_at(times, window=window)).snapshot()
    assert (snapshot["event_time"], snapshot["warnings"]) == (times[-1], [])
    assert snapshot["skipped"] + snapshot["odd_times"] == rows
    assert " far " in snapshot["problems"][-1]
    assert snapshot["late"] <= max(rows, 20)
    assert 10_600 < snapshot["rules"][0]["fired"]["row"] < 11_300
    assert sum(x is not None for x in monitor.history()["curves"]["nmi"]["last"]) > 280


@pytest.mark.parametrize("size", [20_000, 1667])
@pytest.mark.parametrize("window", [FIVE_MINUTES, ii.Sliding(1000)], ids=str)
def test_several_wrong_jumps_in_succession_are_all_undone(window, size):
    times = START + np.arange(20_000)
    for first in (4900, 5000, 5100):
        times[first:5200] += 9 * 3600
    snapshot = monitor_at(times, size, window=window).snapshot()
    assert (snapshot["event_time"], snapshot["odd_times"]) == (times[-1], 300)


def test_a_wrong_time_that_tips_a_vote_is_undone_in_turn():
    times = START + np.arange(20_000)
    times[5000:5300] += YEAR
    times[5500:5800] += 9 * 3600
    assert monitor_at(times, window=FIVE_MINUTES).snapshot()["event_time"] == times[-1]


@pytest.mark.parametrize("window", [FIVE_MINUTES, ii.Sliding(1000)], ids=str)
@pytest.mark.parametrize("rows_a_day", [2500, 17_500])
def test_a_backfill_soon_after_a_pause_erases_no_history(window, rows_a_day):
    numbers = np.arange(18_000)
    times = START + numbers + 86_400 * (numbers // rows_a_day)
    monitor = Monitor(window=window)
    monitor.update_many(TRUE[:18_000], PRED[:18_000], t=times)
    before = monitor.history(end=times[-1000])
    monitor.update_many(TRUE[:2000], PRED[:2000], t=times[rows_a_day // 5 :][:2000])
    assert (monitor.snapshot()["event_time"], monitor.snapshot()["odd_times"]) == (times[-1], 0)
    assert monitor.history(end=times[-1000]) == before


@pytest.mark.parametrize("rows", [1, 50])
def test_first_rows_from_a_clock_that_was_not_set(rows):
    times = START + np.arange(20_000)
    times[:rows] -= START
    monitor = monitor_at(times, window=ii.Sliding(1000))
    assert monitor.snapshot()["odd_times"] == rows
    assert sum(x is not None for x in monitor.history()["curves"]["nmi"]["last"]) > 300


def test_wrong_times_here_and_there_and_real_gaps_however_the_rows_are_cut():
    random = np.random.default_rng(0)
    times = START + np.arange(20_000) + 40_000 * (np.arange(20_000) // 3333)
    times[(is_wrong := random.random(20_000) < 0.02) & (np.arange(20_000) % 3333 > 50)] += YEAR
    times[7000:7100] += 2 * YEAR
    whole, cut = (monitor_at(times, size, window=FIVE_MINUTES) for size in (20_000, 1667))
    assert (lasting(whole), whole.events(), whole.history()) == (
        lasting(cut),
        cut.events(),
        cut.history(),
    )
    assert whole.snapshot()["skipped"] <= is_wrong.sum()
    assert whole.snapshot()["total"] > 280


def test_rows_in_no_order_all_count_where_nothing_goes_by_time():
    times = START + np.random.default_rng(0).uniform(0, YEAR, 20_000)
    snapshot = monitor_at(times).snapshot()
    assert (snapshot["rows"] + snapshot["held"], snapshot["skipped"]) == (20_000, 0)


def test_rows_out_of_order_within_the_window_give_the_table_s_own_score():
    times = START + 10 * np.arange(20_000) + np.random.default_rng(0).uniform(0, 6 * 3600, 20_000)
    (table := ii.Contingency(window := ii.Sliding(timedelta(days=1)))).update_many(
        TRUE, PRED, t=times
    )
    assert monitor_at(times, window=window).snapshot()["scores"] == table.scores()


def test_no_counter_falls_when_a_row_is_shown_up():
    def counters():
        families = (family for family in monitor.collect() if family.type == "counter")
        return {(x.name, *x.labels.values()): x.value for each in families for x in each.samples}

    monitor = Monitor(window=FIVE_MINUTES, join_timeout=timedelta(minutes=10))
    monitor.update_many(None, PRED[:1000], t=START + np.arange(1000), id=range(1000))
    monitor.update(None, 0, t=START + 86_400, id=1000)
    before = counters()
    monitor.update(None, 0, t=START + 1001, id=1001)
    assert [key for key, now in counters().items() if now < before.get(key, 0)] == []
    assert monitor.snapshot()["pending"] == 600
