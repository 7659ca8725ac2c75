"""A monitor that judges a clusterer by its features."""

from datetime import timedelta

import numpy as np
import pytest

import incremental_info as ii
from incremental_info.monitor import Monitor
from tests.helpers import stories
from tests.helpers.cutting import concerns, fed, odd_cuts, results, roughly, told
from tests.helpers.features import by_scikit_learn, clustered

NAMES = ["a", "b", "c"]


def watched(features, pred, **settings):
    columns = dict(zip(NAMES, features.T, strict=True)) | settings.pop("columns", {})
    return fed(None, pred, columns=columns, features=NAMES, **settings)


def expected(features, clusters, kept):
    return pytest.approx(np.mean(by_scikit_learn(features[kept], clusters[kept], features[:200])))


@pytest.mark.parametrize(
    ("window", "rows"),
    [
        (None, 1000),
        (ii.Fading(50), 1000),
        (ii.Sliding(400), 400),
        (ii.Sliding(timedelta(minutes=5)), 300),
    ],
)
def test_the_score_its_curve_its_groups_and_its_challengers(window, rows):
    features, clusters = clustered(4000)
    sites, rival = np.arange(4000) % 2, clusters // 2
    columns = {"site": sites, "rival": rival}
    monitor = watched(
        features,
        clusters,
        t=range(4000),
        window=window,
        columns=columns,
        by="site",
        challengers=["rival"],
    )
    snapshot, kept = monitor.snapshot(), slice(-rows, None)
    assert snapshot["verdict"]["state"] == "ok"
    assert snapshot["scores"]["feature_ami"] == expected(features, clusters, kept)
    history = monitor.history()
    at = history["row"][300]
    assert history["curves"]["feature_ami"]["last"][300] == expected(
        features, clusters, slice(at - rows, at)
    )
    own = snapshot["challengers"]["rival"]
    assert own["scores"]["feature_ami"] == expected(features, rival, kept)
    assert own["difference_low"] < own["difference"] < own["difference_high"] < 0
    for group in snapshot["groups"]:
        places = np.flatnonzero(sites == group["group"])[-(150 if rows == 300 else rows) :]
        assert group["scores"]["feature_ami"] == expected(features, clusters, places)
    assert snapshot["profiles"]["3"][0]["text"].startswith("a above")
    assert "incremental_info_group_feature_ami" in {each.name for each in monitor.collect()}


def test_it_has_a_score_before_its_bins_are_set():
    features, clusters = clustered(120)
    snapshot = watched(features, clusters).snapshot()
    assert snapshot["scores"]["feature_ami"] == expected(features, clusters, slice(None))
    assert snapshot["verdict"]["state"] == "learning"


def without_labels(name):
    story = stories.story(name, *stories.table("segments"))
    return story, fed(None, story.pred, columns={"x": story.features}, features=["x"])


@pytest.mark.slow
def test_the_healthy_stories_without_labels():
    """A refit can be a little worse than the first fit, for long enough to open an incident."""
    incidents = {name: len(told(without_labels(name)[1], "opened")) for name in stories.WELL}
    assert incidents.pop("retrained") <= 1
    assert set(incidents.values()) == {0}


@pytest.mark.parametrize("name", [x for x in stories.WORSE if "very" not in x])
def test_the_drops_without_labels(name):
    story, monitor = without_labels(name)
    delays = [row - story.worse_from for row in stories.drops_reported(monitor)]
    assert any(0 < delay < (15_000 if "decay" in name else 1000) for delay in delays)


def test_it_names_the_feature_that_stopped_telling_while_labels_are_on_their_way():
    features, clusters = clustered(8000)
    features[5000:, 0] = np.roll(features[5000:, 0], 1)
    monitor = Monitor(features=NAMES)
    columns = dict(zip(NAMES, features.T, strict=True))
    monitor.update_many(None, clusters, id=range(8000), features=columns)
    (event,) = told(monitor, "opened")
    assert 5000 < event["row"] < 5500
    assert "The clusters no longer differ as much in a." in event["text"]


def test_a_cluster_that_is_born_is_described():
    features, clusters = clustered(8000)
    clusters[5000:][features[5000:, 2] > 0.9] = 9
    (event,) = told(watched(features, clusters), "alarm")
    assert "cluster 9 is new. What sets cluster 9 apart: c above" in event["text"]


def test_nothing_but_a_feature_that_varies_can_make_it_well():
    features, clusters = clustered(3000)
    assert concerns(watched(features, np.roll(clusters, 1))) == ["chance"]
    assert concerns(watched(features, clusters * 0)) == ["chance"]
    assert "a feature that varies" in watched(features * 0, clusters).snapshot()["verdict"]["text"]
    misspelt = fed(None, clusters, columns={"a": features[:, 0]}, features=["A"]).snapshot()
    assert [each["kind"] for each in misspelt["warnings"]] == ["column_absent"]


def test_a_reset_sets_the_bins_again():
    features, clusters = clustered(6000)
    features[3000:] *= 100
    monitor = watched(features[:3000], clusters[:3000])
    monitor.reset_reference()
    monitor.update_many(
        None, clusters[3000:], features=dict(zip(NAMES, features[3000:].T, strict=True))
    )
    snapshot = monitor.snapshot()
    assert snapshot["scores"]["feature_ami"] == expected(
        features[3000:], clusters[3000:], slice(-1000, None)
    )
    assert snapshot["verdict"]["state"] == "ok"


def test_an_embedding_comes_one_by_one_or_in_bulk():
    features, clusters = clustered(700)
    monitor = Monitor(labelled=False, features=["e"])
    for row, cluster in zip(features, clusters.tolist(), strict=True):
        monitor.update(None, cluster, features={"e": row})
    bulk = fed(None, clusters, columns={"e": features}, features=["e"])
    assert monitor.snapshot()["scores"] == bulk.snapshot()["scores"]
    assert bulk.snapshot()["scores"]["feature_ami"] == expected(features, clusters, slice(None))


@pytest.mark.parametrize("window", [ii.Sliding(700), ii.Sliding(timedelta(minutes=9))])
def test_results_do_not_depend_on_the_cuts(window):
    features, clusters = clustered(12_000)
    features[:900, 1], sites = np.nan, np.arange(12_000) % 3
    clusters[4000:] = (clusters[4000:] + 1) % 4
    clusters[8000::3] = clusters[7999:-1:3]
    settings = {"t": range(12_000), "window": window, "by": "site", "columns": {"site": sites}}
    settings["alerts"] = ["feature_ami < 0.2", "group_feature_ami < 0.1 for 400"]
    whole = watched(features, clusters, **settings)
    assert {"opened", "firing"} <= {event["kind"] for event in whole.events()}
    assert results(watched(features, clusters, cuts=odd_cuts(12_000), **settings)) == roughly(
        results(whole)
    )


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_a_segment_that_is_stuck_in_one_cluster_is_a_concern_however_large(share):
    made = stories.story("steady", *stories.table("segments"))
    is_stuck = np.random.default_rng(1).random(len(made.pred)) < share
    stuck_in = np.argsort(np.bincount(made.pred))[-3]
    columns = {"x": made.features, "site": np.where(is_stuck, "web", "app")}
    monitor = fed(
        None, np.where(is_stuck, stuck_in, made.pred), columns=columns, features=["x"], by="site"
    )
    found = monitor.snapshot()["verdict"]["concerns"]
    assert [each["group"] for each in found if each["kind"] == "segment"] == ["web"]


def test_healthy_segments_with_their_own_classes_are_no_concern():
    made, random = stories.story("steady", *stories.table("digits")), np.random.default_rng(1)
    mixes = random.dirichlet(np.full(10, 0.5), 30)
    sites = (random.random(len(made.true)) > (mixes / mixes.sum(0)).cumsum(0)[:, made.true]).sum(0)
    monitor = fed(
        None, made.pred, columns={"x": made.features, "site": sites}, features=["x"], by="site"
    )
    assert told(monitor, "opened") == []


def test_features_that_have_left_their_bins_are_said_to_have():
    features, clusters = clustered(8000)
    monitor = watched(features + 100 * (np.arange(8000) >= 4000)[:, None], clusters)
    assert "left their earlier range" in monitor.snapshot()["verdict"]["text"]
    monitor.reset_reference()
    monitor.update_many(None, clusters, features=dict(zip(NAMES, features.T + 100, strict=True)))
    assert monitor.snapshot()["verdict"]["state"] == "ok"
