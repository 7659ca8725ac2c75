"""Each fault is one incident that names it, and what is no fault opens none."""

from datetime import timedelta

import numpy as np
import pytest
from prometheus_client import CollectorRegistry
from river import cluster
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_mutual_info_score

import incremental_info as ii
from incremental_info.monitor import Monitor
from tests.helpers import stories
from tests.helpers.cutting import concerns, fed, odd_cuts, results, roughly, told
from tests.helpers.running import readings, write_csv


def good_model(rows, k=8, seed=0):
    """The classes, predictions of which nine in ten are right, random ones, and the row numbers."""
    random = np.random.default_rng(seed)
    true, noise, wrong = random.integers(k, size=(3, rows))
    return true, np.where(random.random(rows) < 0.1, noise, true), wrong, np.arange(rows)


def verdict(monitor):
    return monitor.snapshot()["verdict"]


def slices(events):
    return [(x["kind"], x["concern"]["group"], x["concern"]["label"]) for x in events]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", stories.SLICE_FAULTS)
def test_a_failing_slice_is_named_and_pages_once(name, seed):
    story = stories.slice_story(name, *stories.table("digits"), seed)
    monitor = fed(story.true, story.pred, columns={"site": story.segments}, by="site")
    (event,) = told(monitor, "opened", "resolved")
    assert 0 < event["row"] - story.worse_from < 6000
    assert story.fault in [(x["group"], x["label"]) for x in verdict(monitor)["concerns"]]


def test_a_segment_that_is_always_bad_does_not_silence_another():
    (true, pred, wrong, row), stores = good_model(60_000), np.arange(60_000) * 7 % 30
    pred = np.where((stores == 5) | ((stores == 17) & (row // 10_000 == 3)), wrong, pred)
    settings = {"columns": {"store": stores}, "by": "store", "t": row * 60}
    monitor = fed(true, pred, **settings)
    assert slices(told(monitor, "opened", "resolved")) == [
        ("opened", 5, None),
        ("opened", 17, None),
        ("resolved", 17, None),
    ]
    assert results(fed(true, pred, cuts=odd_cuts(60_000), **settings)) == roughly(results(monitor))


def test_segments_that_fail_together_share_an_incident():
    (true, pred, wrong, row), stores = good_model(30_000), np.arange(30_000) * 7 % 60
    pred = np.where((stores < 2) & (row >= 15_000), wrong, pred)
    monitor = fed(true, pred, columns={"store": stores}, by="store")
    assert len(told(monitor, "opened")) == 1
    assert {each["group"] for each in verdict(monitor)["concerns"]} == {0, 1}


def test_every_bad_version_opens_an_incident_that_is_dated_to_it():
    true, pred, _, row = good_model(54_000)
    versions = (row + 5950) // 6000
    monitor = fed(
        true, np.where(versions % 3, pred, pred // 3), columns={"v": versions}, model_version="v"
    )
    opened = [event["concern"] for event in told(monitor, "opened")]
    assert [each["began"] for each in opened] == pytest.approx([12_100, 30_100, 48_100], abs=50)
    assert "with version 9" in verdict(monitor)["text"]


def test_the_verdict_has_the_figures_that_explain_gives():
    true, pred, wrong, row = good_model(26_000)
    pred = np.where((row >= 20_350) & (row % 3 == 0), wrong, pred)
    concern = verdict(monitor := fed(true, pred))["concerns"][0]
    answer, since = monitor.explain(concern["began"]), slice(concern["began"] - 1, None)
    now, usual = adjusted_mutual_info_score(true[since], pred[since]), answer["usual"]["ami"]
    assert answer["scores"]["ami"] == pytest.approx(now)
    assert f"AMI is {now:.2f}, down from {usual:.2f}." in concern["text"]
    assert answer["causes"][0]["text"] in concern["text"]


@pytest.mark.parametrize("at", [1200, 2500, 10_000])
@pytest.mark.parametrize("numbers", [[0, 0, 2, 3, 4, 5], [3, 3, 5, 0, 1, 2]])
def test_a_merge_is_an_incident_early_or_late_and_with_new_numbers_too(numbers, at):
    true, pred, _, row = good_model(at + 6000, k=6)
    monitor = fed(true, np.where(row < at, pred, np.array(numbers)[pred]))
    (event,) = told(monitor, "opened", "resolved")
    assert "classes 0 and 1 merged" in event["text"]


@pytest.mark.parametrize("seed", range(4))
def test_uniform_noise_is_no_split_and_no_merge(seed):
    true, pred, wrong, row = good_model(14_000, k=6, seed=seed)
    alarms = fed(true, np.where((row >= 8000) & (row % 2), wrong, pred)).snapshot()["alarms"]
    assert [(each["split"], each["merged"]) for each in alarms] == [([], [])]


def test_a_refit_with_more_clusters_is_not_only_a_renumbering():
    random = np.random.default_rng(0)
    topics = random.normal(size=(12, 32)).repeat(3, axis=0) + random.normal(0, 0.6, (36, 32))
    points = topics[random.integers(36, size=8000)] + random.normal(0, 1.5, (8000, 32))
    old, new = (KMeans(k, n_init=1, random_state=0).fit_predict(points) for k in (12, 30))
    monitor = fed(None, np.append(old[:4000], new[4000:]), columns={"x": points}, features=["x"])
    assert [event["alarm"]["verdict"] for event in told(monitor, "alarm")] == ["changed"]


def test_what_cannot_be_judged_is_said_to_be_so():
    random = np.random.default_rng(1)
    people = random.integers(500_000, size=12_000)
    topics = random.integers(30_000, size=6000)
    for monitor in (
        fed(people, np.where(random.random(12_000) < 0.05, -2 - people, people)),
        fed(None, topics, columns={"x": np.sin(topics)}, features=["x"]),
    ):
        assert (verdict(monitor)["state"], told(monitor, "opened")) == ("learning", [])
        assert "almost none of the last" in verdict(monitor)["text"]


def test_a_steady_rate_of_new_clusters_is_no_flood():
    people = np.random.default_rng(0).integers(20_000, size=5000)
    assert told(fed(people, people + 10**6), "opened") == []


def test_two_good_versions_side_by_side_are_well():
    labels, versions = np.random.default_rng(0).integers(2, size=(2, 10_000))
    monitor = fed(labels, labels ^ versions, columns={"v": versions}, model_version="v")
    assert verdict(monitor)["state"] == "ok"


def test_a_warm_up_does_not_stay_the_reference():
    random, pred = np.random.default_rng(0), []
    centres = random.normal(size=(8, 10))
    points = centres[random.integers(8, size=15_000)] + random.normal(0, 0.5, (15_000, 10))
    model = cluster.KMeans(8, halflife=0.005, sigma=0.5, seed=1)
    pred = [model.learn_predict_one(dict(enumerate(point))) for point in points.tolist()]
    assert verdict(fed(None, pred, columns={"x": points}, features=["x"]))["state"] == "ok"


@pytest.mark.parametrize("nothing", [None, -1, -1.0, "-1"])
def test_more_rows_without_a_cluster_are_a_concern_and_a_gauge(nothing):
    true, pred, _, row = good_model(9000)
    pred = np.where((row >= 6000) & (row % 4 == 0), nothing, pred.astype(object))
    monitor = fed(true, pred, window=ii.Sliding(1000), alerts=["unassigned > 0.2"])
    (registry := CollectorRegistry()).register(monitor)
    assert "unassigned" in concerns(monitor)
    assert [event["kind"] for event in told(monitor, "opened", "firing")] == ["opened", "firing"]
    assert monitor.snapshot()["unassigned"] == 0.25
    assert monitor.history()["curves"]["unassigned"]["last"][-1] == 0.25
    assert registry.get_sample_value("incremental_info_unassigned", {"stream": "stream"}) == 0.25


def test_labels_that_wait_for_their_predictions_are_not_unassigned():
    (true, pred, _, row), monitor = good_model(6000), Monitor()
    monitor.update_many(true[:3000], pred[:3000], id=row[:3000])
    monitor.update_many(true[3000:], None, id=row[3000:])
    assert (monitor.snapshot()["unassigned"], concerns(monitor)) == (0, [])


def test_a_named_noise_label_is_left_out_of_the_scores(tmp_path):
    true, pred, _, row = good_model(3000)
    pred = np.where(row % 5 == 0, 99, pred)
    kept = adjusted_mutual_info_score(true[pred != 99], pred[pred != 99])
    path = write_csv(tmp_path / "log.csv", "yc", zip(true, pred, strict=True))
    (watched,) = readings("watch", path, "--true", "y", "--pred", "c", "--noise", 99, "--once")
    snapshot = fed(true, pred, noise=99).snapshot()
    assert snapshot["scores"]["ami"] == watched["scores"]["ami"] == pytest.approx(kept)
    assert snapshot["unassigned"] == 0.2
    assert fed(true, pred).snapshot()["scores"]["ami"] == pytest.approx(
        adjusted_mutual_info_score(true, pred)
    )


def test_a_challenger_of_random_ids_is_worse():
    true, pred, _, row = good_model(5000)
    monitor = fed(true, pred % 3, columns={"ids": row}, challengers=["ids"], window=ii.Sliding(500))
    assert monitor.snapshot()["challengers"]["ids"]["difference"] < -0.3


def test_a_window_that_is_first_filling_gets_no_warning():
    true, pred, _, row = good_model(2000)
    settings = {"window": ii.Sliding(timedelta(hours=3)), "alerts": ["ami < 0.4 for 6h"]}
    assert told(fed(true, pred, t=43 * row, **settings), "warning") == []
    assert len(told(fed(true, pred, t=4300 * row, **settings), "warning")) == 1
