"""Rules mean what they say."""

import logging
from datetime import timedelta

import numpy as np
import pytest

import incremental_info as ii
from incremental_info.monitor import Monitor
from tests.helpers.cutting import fed, told
from tests.helpers.running import run, write_csv
from tests.helpers.streams import agreeing
from tests.helpers.watching import eventually

START, HOUR = 1_700_000_000, 3600
TRUE, BAD = np.tile([0, 1, 0, 1], 15), np.tile([0, 0, 1, 1], 15)


def minutes(*each, **settings):
    """Each is its start in hours, its clusters and its length."""
    times = np.concatenate([START + HOUR * start + np.arange(60 * n) for start, _, n in each])
    pred = np.concatenate([np.tile(own, n) for _, own, n in each])
    monitor = fed(np.resize(TRUE, len(pred)), pred, t=times, **settings)
    return [
        (x["kind"], round((x["time"] - START) / HOUR)) for x in told(monitor, "firing", "cleared")
    ]


def test_hourly_batches_fire_a_rule():
    window = ii.Sliding(timedelta(minutes=5))
    batches = [(hour, BAD, 1) for hour in range(48)]
    assert minutes(*batches, window=window, alerts=["nmi < 0.5 for 10min"]) == [("firing", 2)]


def test_an_idle_night_neither_fires_nor_clears():
    settings = {"window": ii.Sliding(100), "alerts": ["NMI < 0.5 for 30 minutes"]}
    nights = [x for day in range(3) for x in ((24 * day, TRUE, 480), (24 * day + 8, BAD, 2))]
    assert minutes(*nights, **settings) == []
    assert minutes((0, BAD, 60), (1, TRUE, 2), (13, TRUE, 2), **settings) == [("firing", 1)]


@pytest.mark.parametrize("rule", ["js:x > 0.7", "nmi < 60", "nmi > 1", "nmi < 0", "clusters < -1"])
def test_a_threshold_out_of_range_is_refused(rule):
    with pytest.raises(ValueError, match="is never"):
        Monitor(drift=["x"], alerts=[rule])
    assert Monitor(drift=["x"], base=2, alerts=["js:x > 0.7"]).snapshot()["rules"]


def test_a_score_without_a_window_gets_a_notice(caplog):
    with caplog.at_level(logging.WARNING):
        Monitor(window=ii.Sliding(100), alerts=["nmi < 0.5"])
        assert not caplog.text
        Monitor(alerts=["nmi < 0.5"])
    assert "Set a window" in caplog.text


@pytest.mark.parametrize("size", [50, 200, 1000])
def test_a_threshold_in_the_noise_gives_few_events(size):
    true, pred = agreeing(300_000, 5)
    usual = np.median(ii.Contingency(ii.Sliding(size)).trace(true, pred, ["nmi"], 100)["nmi"])
    monitor = fed(true, pred, window=ii.Sliding(size), alerts=[f"nmi < {usual:.3f}"])
    assert 1 <= len(told(monitor, "firing", "cleared")) <= 9


def test_every_gauge_of_a_value_can_have_a_rule():
    true, pred = agreeing(3000, 4)
    columns = {"site": true % 2, "new": pred, "x": np.sqrt(np.arange(3000) % 97)}
    settings = {
        "columns": columns,
        "by": "site",
        "challengers": ["new"],
        "drift": ["x"],
        "features": ["x"],
    }
    gauges = {
        x.name: x.samples[-1] for x in fed(true, pred, **settings).collect() if x.type == "gauge"
    }
    of_the_verdict = {f"incremental_info_{name}" for name in ("state", "concern", "warning")}
    names = [
        x + (":x" if "column" in y.labels else "")
        for x, y in gauges.items()
        if x not in of_the_verdict
    ]
    rules = fed(true, pred, alerts=[f"{name} > 0.5" for name in names], **settings).snapshot()[
        "rules"
    ]
    assert len(rules) == len(names) > 70
    for name, rule in zip(names, rules, strict=True):
        if not name.startswith(("incremental_info_group_", "incremental_info_silence")):
            assert rule["value"] == pytest.approx(
                gauges[name.removesuffix(":x")].value, abs=1e-9
            ), name


def test_a_rule_on_groups_fires_and_clears_for_each():
    true, sites = np.arange(12_000) // 3 % 4, np.arange(12_000) % 3
    is_bad = (sites < 2) & (abs(np.arange(12_000) - 3000 - 4000 * sites) < 1500)
    monitor = fed(
        true,
        true * ~is_bad,
        columns={"site": sites},
        by="site",
        window=ii.Sliding(100),
        alerts=["group_nmi < 0.5"],
    )
    events = told(monitor, "firing", "cleared")
    assert [(x["kind"], x["rule"]["group"]) for x in events] == [
        (x, y) for y in (0, 1) for x in ("firing", "cleared")
    ]
    assert "for group 1 is firing" in events[2]["text"]


@pytest.mark.parametrize(
    ("rule", "events"), [("NMI<.50 for 20 rows", []), ("nmi < 0.4", ["Cleared"])]
)
def test_a_firing_rule_goes_on_if_respelled_and_is_cleared_if_dropped(tmp_path, rule, events):
    path = write_csv(tmp_path / "rows.csv", "yc", zip(TRUE, BAD, strict=True))
    flags = (
        "watch",
        path,
        "--true",
        "y",
        "--pred",
        "c",
        "--once",
        "--state",
        tmp_path / "state",
        "--alert",
    )
    assert "is firing" in run(*flags, "nmi < 0.5 for 20").stderr
    said = run(*flags, rule).stderr.splitlines()
    assert [line.split()[0] for line in said if " at row " in line] == events


def test_silence_in_a_replay_has_the_streams_time():
    monitor = fed(TRUE, TRUE, t=START + np.arange(60), alerts=["silence > 0.3"])
    assert eventually(monitor.events)[0]["time"] == pytest.approx(START + 59, abs=1)
