"""Versions of a model, renumberings, and models that keep making clusters."""

from datetime import timedelta

import numpy as np
import pytest
from river import cluster
from sklearn.metrics import adjusted_mutual_info_score, normalized_mutual_info_score

import incremental_info as ii
from incremental_info.monitor import Monitor
from tests.helpers import stories
from tests.helpers.cutting import concerns, fed, odd_cuts, results, roughly, told
from tests.helpers.features import by_scikit_learn, clustered
from tests.helpers.streams import agreeing


def refitted(rows, every=2000, k=10, seed=0):
    """The classes, the clusters and the versions; and each version's numbers."""
    (true, pred), random = agreeing(rows, k, seed), np.random.default_rng(seed)
    versions = np.arange(rows) // every
    numbers = np.array([random.permutation(k) for _ in range(versions[-1] + 1)])
    return true, numbers[versions, pred], versions, numbers


def mean_by_version(score, true, pred, versions):
    parts = [versions == each for each in np.unique(versions)]
    return pytest.approx(sum(x.mean() * score(true[x], pred[x]) for x in parts), abs=1e-6)


def with_versions(true, pred, versions, **settings):
    columns = {"v": versions} | settings.pop("columns", {})
    return fed(true, pred, columns=columns, model_version="v", **settings)


@pytest.mark.parametrize("window", [None, ii.Sliding(5000), ii.Sliding(timedelta(seconds=5000))])
def test_scores_are_the_mean_of_the_versions_own(window):
    true, pred, versions, _ = refitted(12_000)
    order = np.argsort(np.arange(12_000) + np.random.default_rng(0).normal(0, 500, 12_000))
    true, pred, versions, sites = true[order], pred[order], versions[order], np.arange(12_000) % 2
    columns = {"site": sites, "rival": pred // 2}
    monitor = with_versions(
        true,
        pred,
        versions,
        t=range(12_000),
        window=window,
        columns=columns,
        by="site",
        challengers=["rival"],
    )
    snapshot, history, rows = monitor.snapshot(), monitor.history(), 5000 if window else 12_000

    def expected(kept, own=pred, score=normalized_mutual_info_score):
        return mean_by_version(score, true[kept], own[kept], versions[kept])

    kept, at = slice(-rows, None), history["row"][250]
    assert snapshot["scores"]["nmi"] == expected(kept)
    assert snapshot["scores"]["ami"] == expected(kept, score=adjusted_mutual_info_score)
    assert snapshot["challengers"]["rival"]["scores"]["nmi"] == expected(kept, pred // 2)
    assert history["curves"]["nmi"]["last"][250] == expected(slice(max(0, at - rows), at))
    assert snapshot["clusters"] == 10
    for group in snapshot["groups"]:
        places = np.flatnonzero(sites == group["group"])[-round(group["total"]) :]
        assert group["scores"]["nmi"] == expected(places)
    whole = monitor.explain(0, 12_000)
    assert whole["scores"]["nmi"] == expected(slice(None))
    lost = sum(each["split"] + each["mixed"] for each in whole["by_class"])
    assert lost == pytest.approx(whole["scores"]["variation_of_info"])
    assert (snapshot["verdict"]["state"], told(monitor, "alarm", "opened")) == ("ok", [])


def test_fading_versions_weigh_as_their_rows_do():
    true, pred, versions, _ = refitted(5000)
    weights, tables = 0.5 ** (np.arange(5000)[::-1] / 700), ii.Grouped()
    tables.update_many(versions, true, pred, weights)
    columns = tables.scores(["nmi"])
    found = with_versions(true, pred, versions, window=ii.Fading(700)).snapshot()
    assert found["scores"]["nmi"] == pytest.approx(
        np.average(columns["nmi"], weights=columns["total"])
    )


def test_a_new_version_is_told_once_with_its_matching():
    true, pred, versions, numbers = refitted(6000)
    pred[(versions == 2) & (pred == numbers[2, 0])] = numbers[2, 1]
    first, second = told(with_versions(true, pred, versions), "version")
    assert first["version"]["same"] == {str(new): str(old) for old, new in numbers[:2].T}
    assert first["text"].startswith("Version 1 took over from version 0. It scores about the same")
    assert first["version"]["score"] == pytest.approx(first["version"]["previous_score"], abs=0.1)
    assert len(second["version"]["died"]) == 1
    assert second["version"]["died"][0] in map(str, numbers[1, :2])


def test_versions_are_matched_by_their_features_or_not_at_all():
    features, clusters = clustered(4000)
    versions = np.arange(4000) // 3500
    pred = (clusters + versions) % 4
    monitor = with_versions(None, pred, versions, columns={"x": features}, features=["x"])
    (event,) = monitor.events()
    assert event["version"]["same"] == {"1": "0", "2": "1", "3": "2", "0": "3"}
    parts = [
        np.mean(by_scikit_learn(features[x], pred[x], features[:200]))
        for x in np.split(np.arange(3000, 4000), 2)
    ]
    assert monitor.snapshot()["scores"]["feature_ami"] == pytest.approx(np.mean(parts))
    (blind,) = with_versions(None, pred, versions).events()
    assert [blind["version"][key] for key in ("same", "born", "died", "score")] == [
        {},
        [],
        [],
        None,
    ]


@pytest.mark.parametrize("share", [1, 0.1])
def test_a_worse_version_is_named_even_as_a_canary(share):
    (true, pred), random = agreeing(20_000, 10), np.random.default_rng(1)
    is_new = (np.arange(20_000) >= 8000) & (random.random(20_000) < share)
    pred = np.where(is_new, stories.spoilt(random, (pred + 1) % 10, 0.4), pred)
    monitor = with_versions(true, pred, np.where(is_new, "new", "old"))
    concern = monitor.snapshot()["verdict"]["concerns"][0]
    assert (concern["kind"], "ersion new" in concern["text"]) == ("quality_fell", True)
    assert "worse" in told(monitor, "version")[0]["text"]
    monitor.update_many(*agreeing(8000, 10, 1), features={"v": ["old"] * 8000})
    assert monitor.snapshot()["verdict"]["state"] == "ok"


def test_a_late_label_scores_the_version_that_made_its_prediction():
    true, pred, versions, _ = refitted(6000)
    monitor = Monitor(model_version="v", measures=["nmi"])
    monitor.update_many(None, pred, id=range(6000), features={"v": versions})
    monitor.update_many(true, None, id=range(6000), features={"v": [9] * 6000})
    found = monitor.snapshot()["scores"]["nmi"]
    assert found == mean_by_version(normalized_mutual_info_score, true, pred, versions)


def test_ids_for_versions_are_pooled_with_a_warning():
    sizes = []
    for rows in (20_000, 60_000):
        monitor = with_versions(*agreeing(rows, 3), np.arange(rows))
        sizes.append(len(monitor.to_bytes()))
        assert [each["kind"] for each in monitor.snapshot()["warnings"]] == ["many_versions"]
    assert sizes[1] < 1.5 * sizes[0]


@pytest.mark.parametrize("size", [1000, 5000])
@pytest.mark.parametrize("length", ["", " for 300"])
def test_renumberings_fire_no_rule_and_a_break_among_them_fires_once(size, length):
    true, pred, *_ = refitted(60_000)
    pred = stories.spoilt(np.random.default_rng(1), pred, 0.5 * (np.arange(60_000) >= 50_500))
    monitor = fed(true, pred, window=ii.Sliding(size), alerts=[f"nmi < 0.44{length}"])
    assert [50_500 < x["row"] < 52_500 for x in told(monitor, "firing", "cleared")] == [True]
    assert min(event["row"] for event in told(monitor, "opened")) > 50_500


def test_a_renumbering_fires_no_rule_on_the_features():
    features, clusters = clustered(20_000)
    pred = (clusters + np.arange(20_000) // 2000) % 4
    monitor = fed(
        None, pred, columns={"x": features}, features=["x"], alerts=["feature_ami < 0.22"]
    )
    assert told(monitor, "firing", "opened") == []


@pytest.mark.parametrize("has_labels", [True, False])
def test_one_renumbering_is_one_alarm_and_later_drift_shows(has_labels):
    random = np.random.default_rng(0)
    true = np.append(
        *(random.choice(4, 9000, p=p) for p in ([0.5, 0.3, 0.1, 0.1], [0.1, 0.3, 0.1, 0.5]))
    )
    pred, features = true + 10 * (np.arange(18_000) >= 4000), true + random.normal(0, 0.1, 18_000)

    def up_to(row):
        own = true[:row] if has_labels else None
        inputs = [] if has_labels else ["x"]
        return fed(
            own, pred[:row], columns={"x": features[:row]}, features=inputs, window=ii.Sliding(1000)
        )

    assert up_to(4600).snapshot()["mixes_numberings"]
    (event,) = (monitor := up_to(9000)).events()
    assert (event["alarm"]["verdict"], len(monitor.snapshot()["alarms"])) == ("renumbered", 1)
    column = monitor.snapshot()["drift"]["prediction"]
    assert (column["renumbered"], column["excess"] < 0.01) == (True, True)
    assert not monitor.snapshot()["mixes_numberings"]
    monitor = up_to(18_000)
    assert ("drift" in concerns(monitor)) != has_labels
    assert told(monitor, "alarm")[-1]["row"] > 9000


def mined(rows, chance_of_a_new_one):
    """Templates come and go."""
    random = np.random.default_rng(0)
    newest = 40 + np.cumsum(random.random(rows) < 0.01)
    templates = newest - random.integers(40, size=rows)
    return np.where(random.random(rows) < chance_of_a_new_one, -1 - np.arange(rows), templates)


def test_a_miner_of_templates_is_no_concern_until_it_floods():
    templates = mined(40_000, np.arange(40_000) >= 30_000)
    healthy = fed(None, templates[:30_000], window=ii.Sliding(2000))
    assert (told(healthy, "opened"), concerns(healthy)) == ([], [])
    new = set(templates[28_000:30_000]) - set(templates[:28_000])
    assert (
        healthy.snapshot()["new_clusters"]
        == len(new)
        == healthy.history()["curves"]["new_clusters"]["last"][-1]
    )
    flooded = fed(None, templates, window=ii.Sliding(2000), alerts=["new_clusters > 200"])
    assert [30_000 < each["row"] < 31_000 for each in told(flooded, "opened", "firing")] == [
        True
    ] * 2
    assert "many new clusters" in flooded.snapshot()["verdict"]["text"]


@pytest.mark.parametrize(
    "model",
    [
        cluster.DBSTREAM(clustering_threshold=1.5),
        cluster.DenStream(decaying_factor=0.01, epsilon=0.8, n_samples_init=100),
        cluster.CluStream(n_macro_clusters=4, max_micro_clusters=12, time_gap=500, seed=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_rivers_clusterers_are_not_blamed_for_their_numbers(model):
    random, pred = np.random.default_rng(0), []
    true = random.integers(4, size=4000)
    for point in np.array([[0, 0], [0, 9], [9, 0], [9, 9]])[true] + random.normal(
        0, 0.3, (4000, 2)
    ):
        model.learn_one(row := dict(enumerate(point.tolist())))
        pred.append(model.predict_one(row))
    true, pred = true[1000:], np.array(pred[1000:])
    blocks = zip(np.split(true, 30), np.split(pred, 30), strict=True)
    usual = np.median([normalized_mutual_info_score(*block) for block in blocks])
    monitor = fed(true, pred, window=ii.Sliding(1000), alerts=[f"nmi < {0.75 * usual:.2f} for 100"])
    assert told(monitor, "firing") == []


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.slow
def test_results_do_not_depend_on_the_cuts(is_named):
    true, pred, versions, _ = refitted(15_000)
    pred = stories.spoilt(np.random.default_rng(1), pred, 0.6 * (versions == 5))
    settings = {
        "t": np.arange(15_000) * 7,
        "columns": {"v": versions, "site": true % 3, "rival": true},
        "model_version": "v" if is_named else None,
        "window": ii.Sliding(3000),
        "by": "site",
        "challengers": ["rival"],
        "alerts": ["nmi < 0.4", "excess:prediction > 0.001 for 1h"],
    }
    whole = fed(true, pred, **settings)
    assert told(whole, "opened")
    assert results(fed(true, pred, cuts=odd_cuts(15_000), **settings)) == roughly(results(whole))


@pytest.mark.parametrize("k", [50, 200])
def test_damage_among_many_classes_is_no_renumbering(k):
    true, pred = agreeing(50_000, k)
    is_broken = (np.arange(50_000) >= 30_000) & (true < k / 2)
    pred = np.where(is_broken, np.random.default_rng(1).integers(k, size=50_000), pred)
    before, after = (
        normalized_mutual_info_score(true[x:][:5000], pred[x:][:5000]) for x in (0, 45_000)
    )
    monitor = fed(true, pred, window=ii.Sliding(5000), alerts=[f"nmi < {(before + after) / 2:.2f}"])
    assert [30_000 < event["row"] < 36_000 for event in told(monitor, "firing", "cleared")] == [
        True
    ]
    assert "renumbered" not in [event["alarm"]["verdict"] for event in told(monitor, "alarm")]
    assert not monitor.snapshot()["mixes_numberings"]
    assert all(cause["label"] < k / 2 for cause in monitor.explain()["causes"][:10] or [{}])


def test_a_steady_stream_of_many_classes_keeps_its_numbering():
    snapshot = fed(*agreeing(200_000, 100)).snapshot()
    assert not snapshot["mixes_numberings"]
    assert not snapshot["drift"]["prediction"]["renumbered"]


@pytest.mark.parametrize("seed", range(8))
def test_a_renumbering_just_before_a_look_back_is_no_fall(seed):
    features, classes = stories.table("digits")
    made = stories.story("steady", features, classes, seed)
    pred = np.append(made.pred[:2000], (made.pred[2000:8000] + 1) % 10)
    assert told(fed(made.true[:8000], pred), "opened") == []


@pytest.mark.parametrize("cuts", [(), odd_cuts(60_000)])
@pytest.mark.parametrize("k", [2, 10])
def test_a_small_version_that_breaks_later_is_a_concern_from_then_on(k, cuts):
    (true, pred), random = agreeing(60_000, k), np.random.default_rng(1)
    is_canary = random.random(60_000) < 0.04
    pred = np.where(is_canary & (np.arange(60_000) >= 40_000), np.roll(pred, 1), pred)
    columns = {"v": np.where(is_canary, "canary", "main")}
    (event,) = told(fed(true, pred, columns=columns, model_version="v", cuts=cuts), "opened")
    assert event["text"].startswith("The quality of version canary dropped")
    assert 35_000 < event["concern"]["began"] < 43_000 < event["row"] + 3000


def test_the_features_do_not_end_what_the_labels_hold_against_a_version():
    """The canary is wrong for good, but it fits the features again once they follow it."""
    random, rows = np.random.default_rng(0), np.arange(40_000)
    true, is_canary = random.integers(5, size=40_000), random.random(40_000) < 0.05
    pred = np.where(is_canary & (rows >= 10_000), np.roll(true, 1), true)
    x = np.where(rows >= 20_000, pred, true) + random.normal(0, 0.2, 40_000)
    columns = {"v": np.where(is_canary, "canary", "main"), "x": x}
    monitor = fed(true, pred, columns=columns, model_version="v", features=["x"])
    texts = [each["text"] for each in monitor.snapshot()["verdict"]["concerns"]]
    assert any(text.startswith("The quality of version canary dropped") for text in texts)


@pytest.mark.parametrize("window", [ii.Sliding(500), ii.Sliding(timedelta(minutes=1))])
@pytest.mark.slow
def test_an_id_for_a_version_is_a_warning_in_a_short_window_too(window):
    ids = np.arange(12_000)
    monitor = fed(*agreeing(12_000, 5), t=ids, columns={"v": ids}, model_version="v", window=window)
    assert [each["kind"] for each in monitor.snapshot()["warnings"]] == ["many_versions"]


def test_clusters_that_multiply_at_a_steady_score_are_no_fall():
    (true, pred), random = agreeing(20_000, 10), np.random.default_rng(1)
    pieces = random.integers(np.linspace(5, 9.9, 20_000).astype(int))
    assert stories.drops_reported(fed(true, 10 * pieces + pred)) == []
