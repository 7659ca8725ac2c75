"""What broke, when, in which class and in which segment."""

from datetime import timedelta

import numpy as np
import pytest
from sklearn.metrics import adjusted_mutual_info_score, normalized_mutual_info_score

import incremental_info as ii
from incremental_info._stream.record import periods
from incremental_info.monitor import Monitor
from tests.helpers.cutting import concerns, fed, odd_cuts, results, roughly, told
from tests.helpers.features import clustered
from tests.helpers.running import readings, write_csv
from tests.helpers.streams import agreeing

START, HOUR, DAY = 1_704_067_200, 3600, 86_400


def broken(pred, where, k=10):
    return np.where(where, np.random.default_rng(5).integers(k, size=len(pred)), pred)


def good_model(rows, k=10, errors=0.1):
    random = np.random.default_rng(0)
    true = random.integers(k, size=rows)
    return true, broken(true, random.random(rows) < errors, k), random


def named(answer):
    return [(cause["group"], cause["label"]) for cause in answer["causes"]]


@pytest.fixture(scope="module")
def month():
    """One class was broken in one country for eight hours of the twelfth day."""
    true, pred, random = good_model(rows := 1_000_000)
    times, countries = START + np.arange(rows) * 30 * DAY / rows, random.integers(20, size=rows)
    is_bad = (abs(times - START - 11.5 * DAY) < 4 * HOUR) & (countries == 7) & (true == 3)
    pred = broken(pred, is_bad)
    monitor = fed(
        true,
        pred,
        t=times,
        columns={"country": countries},
        by="country",
        window=ii.Sliding(timedelta(hours=1)),
    )
    saved = monitor.to_bytes()
    assert len(saved) < 25e6
    return Monitor.from_bytes(saved), true, pred, times


def test_a_fault_is_found_after_a_month_and_a_restart(month):
    monitor, true, pred, times = month
    answer = monitor.explain(START + 11.5 * DAY - 4 * HOUR, START + 11.5 * DAY + 4 * HOUR)
    assert named(answer) == [(7, 3)]
    assert answer["end"] - answer["start"] <= DAY
    rows = (answer["start"] <= times) & (times < answer["end"])
    assert answer["total"] == rows.sum() == sum(each["total"] for each in answer["groups"])
    assert answer["scores"]["nmi"] == pytest.approx(
        normalized_mutual_info_score(true[rows], pred[rows])
    )
    assert answer["usual"]["nmi"] == pytest.approx(answer["scores"]["nmi"], abs=0.02)


def test_a_quiet_day_has_no_cause(month):
    days = [month[0].explain(START + day * DAY, START + (day + 1) * DAY) for day in range(30)]
    assert [day for day, answer in enumerate(days) if answer["causes"]] == [11]
    assert all(answer["end"] - answer["start"] <= DAY for answer in days)


@pytest.mark.parametrize(
    ("where", "causes"),
    [
        (lambda true, sites: true == 2, [(None, 2)]),
        (lambda true, sites: sites == 1, [(1, None)]),
        (lambda true, sites: (sites == 1) & (true == 2), [(1, 2)]),
        (lambda true, sites: true >= 0, [(None, None)]),
        (lambda true, sites: (sites == 1) | (true == 2), [(1, None), (None, 2)]),
    ],
)
def test_a_cause_is_as_wide_as_the_fault(where, causes):
    true, pred, random = good_model(40_000)
    sites = random.integers(5, size=40_000)
    pred = broken(pred, where(true, sites) & (np.arange(40_000) >= 30_000))
    monitor = fed(true, pred, columns={"site": sites}, by="site")
    assert named(answer := monitor.explain(30_001, 40_000)) == causes
    assert (answer["start"], answer["end"], answer["total"]) == (30_001, 40_000, 10_000)
    assert causes == [(1, 2)] or "ffected: " in told(monitor, "alarm")[0]["text"]


def test_a_gain_a_renumbering_and_another_mix_are_no_cause():
    true, pred, _ = good_model(40_000)
    later = np.arange(40_000) >= 30_000
    for own_true, own in ((true, np.where(later, true, pred)), (true, (pred + later) % 10)):
        assert named(fed(own_true, own).explain(29_001, 40_000)) == []
    kept = ~later | (true < 3)
    assert named(fed(true[kept], pred[kept]).explain(30_001, 40_000)) == []


def test_without_labels_a_cause_is_a_cluster():
    features, clusters = clustered(30_000)
    is_bad = (np.arange(30_000) >= 20_000) & (clusters == 3)
    features[is_bad] = np.roll(features, 1, axis=0)[is_bad]
    monitor = fed(None, clusters, columns={"x": features}, features=["x"])
    assert named(answer := monitor.explain(20_001, 30_000)) == [(None, 3)]
    assert answer["scores"]["feature_ami"] < answer["usual"]["feature_ami"]
    latest = monitor.explain(29_001, 30_000)["scores"]["feature_ami"]
    assert latest == pytest.approx(monitor.snapshot()["scores"]["feature_ami"])


def test_a_dip_of_three_hours_can_be_placed_after_sixty_days():
    true, pred, _ = good_model(rows := 2_000_000)
    times = START + np.arange(rows) * 60 * DAY / rows
    middle = START + 9.3 * DAY
    monitor = fed(
        true, broken(pred, abs(times - middle) < 1.5 * HOUR), t=times, window=ii.Sliding(500)
    )
    history = monitor.history(middle - 6 * HOUR, middle + 6 * HOUR)
    low = [
        t
        for t, x in zip(history["time"], history["curves"]["nmi"]["last"], strict=True)
        if x and x < 0.3
    ]
    assert (low[0], low[-1]) == pytest.approx(
        (middle - 1.25 * HOUR, middle + 1.5 * HOUR), abs=0.4 * HOUR
    )
    answer = monitor.explain(middle - HOUR, middle + HOUR)
    assert answer["end"] - answer["start"] < 4 * HOUR


def test_ami_has_its_curve_on_a_large_table():
    monitor = fed(*agreeing(20_000, 200), window=ii.Sliding(5000))
    curve = monitor.history()["curves"]["ami"]["last"]
    assert None not in curve[len(curve) // 5 :]
    assert curve[-1] == pytest.approx(monitor.snapshot()["scores"]["ami"], abs=1e-6)


def test_past_its_budget_it_pools_groups_and_then_drops_the_oldest(monkeypatch):
    monkeypatch.setattr(periods, "MOST_CELLS", 3000)
    true, pred, random = good_model(60_000)
    monitor = fed(true, pred, columns={"site": random.integers(200, size=60_000)}, by="site")
    answer = monitor.explain(1, 60_000)
    assert answer["scores"]["nmi"] == pytest.approx(normalized_mutual_info_score(true, pred))
    assert "(all groups)" in [each["group"] for each in answer["groups"]]
    answer = fed(true, np.arange(60_000) // 10).explain(1, 60_000)
    assert 1 < answer["start"] == 60_001 - answer["total"]


def segments(rows, count):
    """Of all sizes, each with its own mix of classes; some classes are much harder."""
    random = np.random.default_rng(1)
    sizes = 1 / np.arange(5, count + 5)
    sites = random.choice(count, rows, p=sizes / sizes.sum())
    mixes = random.dirichlet(np.full(10, 0.15), count).cumsum(1)
    true = (random.random(rows)[:, None] > mixes[sites]).sum(1).clip(max=9)
    return true, broken(true, random.random(rows) < 0.04 * true), sites


def test_no_healthy_segment_of_a_thousand_is_a_concern():
    true, pred, sites = segments(400_000, 1000)
    assert told(fed(true, pred, columns={"site": sites}, by="site"), "opened") == []


@pytest.mark.parametrize("window", [None, ii.Sliding(500), ii.Fading(500)])
@pytest.mark.parametrize("since", [0, 20_000])
def test_a_broken_segment_is_named_and_ranked_first(window, since):
    true, pred, sites = segments(30_000, 30)
    pred = broken(pred, (sites == 20) & (np.arange(30_000) >= since))
    monitor = fed(
        true, pred, w=np.full(30_000, 0.01), columns={"site": sites}, by="site", window=window
    )
    snapshot = monitor.snapshot()
    (concern,) = [x for x in snapshot["verdict"]["concerns"] if x["kind"] == "segment"]
    assert concern["group"] == snapshot["groups"][0]["group"] == 20
    assert concern["began"] == pytest.approx(since, abs=1600)
    assert snapshot["groups"][0]["rows"] > 300
    monitor.reset_reference()
    monitor.update_many(true[-5000:], pred[-5000:], features={"site": sites[-5000:]})
    assert concerns(monitor) == []


def test_a_segment_that_recovers_is_resolved_whatever_the_cuts():
    true, pred, sites = segments(40_000, 12)
    pred = broken(pred, (sites == 9) & (abs(np.arange(40_000) - 9000) < 3000))
    settings = {"t": START + 60 * np.arange(40_000), "columns": {"site": sites}, "by": "site"}
    whole = fed(true, pred, **settings)
    assert [event["kind"] for event in told(whole, "opened", "resolved")] == ["opened", "resolved"]
    assert results(fed(true, pred, cuts=odd_cuts(40_000), **settings)) == roughly(results(whole))


def test_series_of_groups_stay_put():
    (true, pred, random), monitor, seen = (
        good_model(60_000),
        Monitor(by="site", window=ii.Sliding(20)),
        set(),
    )
    for part in np.split(np.arange(60_000), 6):
        monitor.update_many(
            true[part], pred[part], features={"site": random.integers(1000, size=10_000)}
        )
        (family,) = (x for x in monitor.collect() if x.name.endswith("group_nmi"))
        seen |= {sample.labels["group"] for sample in family.samples}
    assert len(seen) == 200


def test_a_challenger_compares_on_the_shared_rows_by_one_rule(tmp_path):
    true, pred, random = good_model(6000, errors=0.3)
    rival, is_there = np.where(random.random(6000) < 0.2, true, pred), random.random(6000) > 0.02
    path = write_csv(
        tmp_path / "rows.csv",
        "ycr",
        zip(true, pred, np.where(is_there, rival.astype(str), ""), strict=True),
    )
    flags = path, "--true", "y", "--pred", "c", "--pred", "r", "--window", 3000
    (watched,), (_, scored) = readings("watch", *flags, "--once"), readings("score", *flags)
    shared = np.flatnonzero(is_there[3000:]) + 3000
    own, champion = (adjusted_mutual_info_score(true[shared], x[shared]) for x in (rival, pred))
    for entry in (watched["challengers"]["r"], scored):
        assert (entry["scores"]["ami"], entry["difference"]) == pytest.approx((own, own - champion))
        assert 0 < entry["difference_low"] < entry["difference"] < entry["difference_high"]


def test_the_interval_of_a_difference_holds_the_truth():
    held = 0
    for seed in range(100):
        random = np.random.default_rng(seed)
        true, *noise = random.integers(5, size=(3, 1000))
        one, other = (np.where(random.random(1000) < 0.3, each, true) for each in noise)
        entry = fed(true, one, columns={"r": other}, challengers=["r"]).snapshot()["challengers"][
            "r"
        ]
        held += entry["difference_low"] < 0 < entry["difference_high"]
    assert 90 <= held < 100


def test_a_notebook_opens_the_state_of_watch(tmp_path):
    path = write_csv(tmp_path / "rows.csv", "yc", zip(*agreeing(3000, 4), strict=True))
    (result,) = readings(
        "watch", path, "--true", "y", "--pred", "c", "--once", "--state", tmp_path / "state"
    )
    assert Monitor.from_bytes((tmp_path / "state").read_bytes()).explain()["scores"] == roughly(
        result["scores"]
    )


def test_a_cause_says_where_the_rows_went():
    true = np.tile([0, 1, 2, 3], 2000)
    pred = np.where((np.arange(8000) >= 6000) & (true == 3), 2, true)
    assert fed(true, pred).explain(6001, 8000)["causes"][0]["text"] == (
        "class 3, where 0% of the rows reach their usual cluster 3, down from 100%, "
        "and most now go to cluster 2"
    )
