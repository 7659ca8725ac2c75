import math
import pickle
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import incremental_info as ii
from incremental_info._cli.plot import Curves
from incremental_info._data.samples import Samples
from incremental_info.monitor import Monitor
from tests.helpers.running import strict
from tests.helpers.streams import agreeing
from tests.helpers.watching import fetch

START, HOUR, DAY = 1_704_067_200, 3600, 86_400


def stream(seconds, is_broken):
    true, pred = agreeing(len(seconds), 4)
    return (
        true,
        np.where(is_broken, agreeing(len(seconds), 4, seed=1)[0], pred),
        None,
        START + seconds,
    )


def watched(seconds, is_broken, minutes):
    monitor = Monitor(window=ii.Sliding(timedelta(minutes=minutes)))
    monitor.update_many(*stream(seconds, is_broken))
    return monitor


def curve(history, side, name="nmi"):
    return np.array(history["time"]) - START, np.array(history["curves"][name][side], float)


def test_a_dip_in_a_quiet_night_is_seen():
    seconds = np.r_[0 : 7 * HOUR : 10, 7 * HOUR : 12 * HOUR : 0.2]
    history = watched(seconds, (seconds >= 4 * HOUR) & (seconds < 6 * HOUR), 30).history()
    times, low = curve(history, "low")
    assert np.diff(times).max() <= 12 * HOUR / 250
    assert low[(times > 4.5 * HOUR) & (times < 5.9 * HOUR)].max() < 0.1
    assert low[times > 7 * HOUR].min() > 0.3


def test_a_silence_is_a_gap_in_the_history_and_in_the_plot():
    seconds = np.r_[: 10 * HOUR, 16 * HOUR : DAY]
    monitor = watched(seconds, seconds > 12 * HOUR, 30)
    times, high = curve(monitor.history(), "high")
    assert (
        np.isnan(high) == ((times >= 10 * HOUR) & (times + np.diff(times)[0] <= 16 * HOUR))
    ).all()
    assert high[times >= 16 * HOUR].max() < 0.1
    curves, axes = Curves(["nmi"], {}, ii.Sliding(timedelta(minutes=30)), None), Figure().subplots()
    true, pred, _, t = stream(seconds, False)
    curves.add(Samples.of([true, pred], None, t, timed=True))
    curves.draw(axes)
    xs, ys = axes.lines[0].get_data()
    assert [str(x)[:13] for x in xs[np.isnan(ys)]] == ["2024-01-01T10"]


def test_short_outages_outlast_a_month_and_the_recent_past_is_finer():
    seconds, outages = np.arange(0, 30 * DAY, 4), DAY * (0.37 + 2.9 * np.arange(10))
    since = seconds[:, None] - outages
    monitor = watched(seconds, ((since >= 0) & (since < 1200)).any(1), 10)
    times, low = curve(monitor.history(), "low")
    assert 250 <= len(times) <= 600
    assert all(low[abs(times - outage) < 4 * HOUR].min() < 0.08 for outage in outages)
    assert (low < 0.15).sum() <= 20
    assert set(np.diff(monitor.history(start=START + 30 * DAY - HOUR)["time"])) == {60}
    few = monitor.history(points=7)
    assert len(few["time"]) <= 7
    assert min(few["curves"]["nmi"]["low"]) == low.min()
    assert monitor.history(end=START - DAY)["time"] == []


def test_it_holds_every_score_and_divergence_and_ends_with_the_present():
    monitor, (true, pred) = Monitor(window=ii.Sliding(500), drift=["x"]), agreeing(5000, 4)
    assert monitor.history()["row"] == []
    monitor.update_many(true, pred, features={"x": true + np.arange(5000) / 5000})
    snapshot, curves = monitor.snapshot(), monitor.history()["curves"]
    divergences = {f"{name}:x": x for name, x in snapshot["drift"]["x"]["scores"].items()}
    expected = {**snapshot["scores"], **divergences, "total": 500}
    assert {name: curves[name]["last"][-1] for name in expected} == pytest.approx(
        expected, abs=1e-6
    )
    assert monitor.history(start=1000, end=2000)["row"][-1] == 2000


def test_old_scores_are_not_drawn_once_labels_stop():
    monitor, (true, pred) = Monitor(window=ii.Sliding(500)), agreeing(2000, 4)
    monitor.update_many(true, pred)
    monitor.update_many(None, pred)
    curves = monitor.history(start=2500)["curves"]
    assert set(curves["nmi"]["last"]) == {None}
    assert None not in curves["cluster_entropy"]["last"]


def test_the_curves_of_format_1_carry_over():
    path = Path(__file__).parents[1] / "data" / "format_1" / "every_class.pickle"
    monitor = pickle.loads(path.read_bytes())["monitor.Monitor"]
    history, snapshot = monitor.history(), monitor.snapshot()
    assert history["time"][0] < 10 < 610 < history["time"][-1]
    for name, now in (
        ("nmi", snapshot["scores"]["nmi"]),
        ("js:price", snapshot["drift"]["price"]["scores"]["js"]),
    ):
        values = [value for value in history["curves"][name]["last"] if value is not None]
        assert len(values) > 30
        assert math.isclose(values[-1], now, abs_tol=0.005)


def test_the_routes():
    monitor = Monitor(alerts=["nmi < 0.9"])
    monitor.update_many(*stream(np.arange(5000), False))
    with monitor.serve(port=0) as server:
        for query in (f"start={START + 4000}&points=9", "start=2024-01-01T01:06:40Z&points=9"):
            found = strict(fetch(f"{server.url}api/history?{query}")[1])
            assert found == monitor.history(START + 4000, points=9)
        assert strict(fetch(server.url + "api/event-log")[1]) == monitor.events() != []
        assert fetch(server.url + "api/event-log?after=1")[1] == "[]"
        for query in (
            "history?start=soon",
            "history?points=0",
            "history?end=nan",
            "event-log?after=x",
        ):
            assert fetch(f"{server.url}api/{query}")[0] == 400


def test_a_short_silence_in_a_busy_stream_breaks_the_line():
    seconds = np.r_[: 10 * HOUR, 10 * HOUR + 600 : DAY]
    curves, axes = Curves(["nmi"], {}, ii.Sliding(1000), None), Figure().subplots()
    true, pred, _, t = stream(seconds, False)
    curves.add(Samples.of([true, pred], None, t, timed=True))
    curves.draw(axes)
    assert np.isnan(axes.lines[0].get_ydata()).sum() == 1
