"""Features that are many, rare, sparse or passing; and tables that must stay bounded."""

from datetime import timedelta

import numpy as np
import pytest
from river import feature_extraction
from scipy import sparse
from sklearn.metrics import adjusted_mutual_info_score as ami

import incremental_info as ii
from incremental_info import batch, metrics
from incremental_info.monitor import Monitor
from tests.monitor.cutting import fed, odd_cuts, results, roughly


def feature_ami(monitor):
    return monitor.snapshot()["scores"]["feature_ami"]


def test_a_feature_with_thousands_of_recurring_values_is_no_id():
    cities = np.random.default_rng(0).integers(3000, size=20_000)
    columns = {"city": [f"city{n}" for n in cities.tolist()]}
    monitor = fed(None, cities % 5, columns=columns, features=["city"], window=ii.Sliding(20_000))
    assert feature_ami(monitor) == pytest.approx(ami(cities, cities % 5), rel=0.1)


def test_values_that_come_and_go_do_not_use_up_the_codes():
    clusters = np.random.default_rng(0).integers(4, size=120_000)
    products = [f"p{cluster}-{n // 40}" for n, cluster in enumerate(clusters.tolist())]
    monitor = fed(None, clusters, columns={"product": products}, features=["product"])
    assert feature_ami(monitor) == pytest.approx(ami(products[-1000:], clusters[-1000:]))


def test_rare_features_are_scored_by_their_presence():
    random = np.random.default_rng(0)
    topics = random.integers(10, size=4000)
    has = random.random((4000, 30)) < np.where(np.arange(30) // 3 == topics[:, None], 0.35, 0)
    columns = {f"word_{j}": np.where(has[:, j], 1.0, np.nan) for j in range(30)}
    expected = np.mean([ami(column[-1000:], topics[-1000:]) for column in has.T])
    found = feature_ami(fed(None, topics, columns=columns, features=list(columns)))
    assert found == pytest.approx(expected, abs=0.01)


def test_tfidf_rows_are_scored_by_which_words_they_have():
    random = np.random.default_rng(0)
    words = [[f"w{topic}{letter}" for letter in "abcdefghij"] for topic in "pqrs"]
    topics, rows = random.integers(4, size=1000).tolist(), []
    tfidf, metric = feature_extraction.TFIDF(), metrics.FeatureAMI()
    for topic in topics:
        tfidf.learn_one(text := " ".join(random.choice(words[topic], 4, replace=False)))
        rows.append(tfidf.transform_one(text))
        metric.update(rows[-1], topic)
    expected = np.mean([ami([word in row for row in rows], topics) for word in np.ravel(words)])
    assert metric.get() == pytest.approx(expected, rel=0.3)
    assert batch.feature_ami_score(rows, topics) == pytest.approx(expected, rel=0.3)


@pytest.mark.parametrize("form", [sparse.csr_matrix, lambda x: sparse.csr_matrix(x).todense()])
def test_scipy_matrices(form):
    random = np.random.default_rng(0)
    clusters = random.integers(3, size=900)
    has = random.random((900, 15)) < np.where(np.arange(15) // 5 == clusters[:, None], 0.7, 0.05)
    expected = np.mean([ami(column, clusters) for column in has.T])
    assert batch.feature_ami_score(form(has.astype(float)), clusters) == pytest.approx(expected)


@pytest.mark.slow
def test_features_by_group_take_bounded_memory():
    random, sizes = np.random.default_rng(0), []
    monitor = Monitor(labelled=False, features=["x"], by="session", window=ii.Sliding(20))
    for start in range(0, 900_000, 300_000):
        clusters, sessions = random.integers(2, size=300_000), (start + np.arange(300_000)) // 20
        monitor.update_many(None, clusters, features={"x": clusters, "session": sessions})
        sizes.append(len(monitor.to_bytes()))
    assert sizes[-1] < 1.5 * sizes[0]


def test_versions_do_not_run_out_without_a_window():
    random, versions = np.random.default_rng(0), np.arange(60_000) // 50
    labels = random.integers(5, size=60_000)
    numberings = np.array([random.permutation(5) for _ in range(1200)])
    columns = {"version": versions}
    monitor = fed(labels, numberings[versions, labels], columns=columns, model_version="version")
    assert monitor.snapshot()["scores"]["nmi"] == pytest.approx(1)


@pytest.mark.parametrize("pause", [0, 300])
def test_a_lagging_sender_loses_no_pairs(pause):
    monitor = Monitor(measures=["nmi"], window=ii.Sliding(timedelta(hours=1)))
    steps, labels = np.arange(60), np.random.default_rng(0).integers(5, size=60)
    for minute in range(150):
        times = 1.7e9 + 60 * minute + steps + pause * (minute >= 30)
        monitor.update_many(None, labels, t=times, id=60 * minute + steps)
        if minute >= 30:
            lag = 200 * (minute >= 60)
            monitor.update_many(labels, None, t=times - lag, id=60 * (minute - 30) + steps)
    assert monitor.snapshot()["rows"] == 120 * 60


def test_a_late_batch_is_late_whatever_pauses_came_before():
    times = 1.7e9 + np.arange(62_000) * 10.0 + 8 * 3600 * (np.arange(62_000) >= 2000)
    labels = np.random.default_rng(0).integers(5, size=62_000)
    monitor = fed(labels, labels, t=times, window=ii.Sliding(timedelta(minutes=30)))
    monitor.update_many(labels[:600], labels[:600], t=times[-1] - 5 * 3600 + np.arange(600))
    assert (monitor.snapshot()["late"], monitor.snapshot()["event_time"]) == (600, times[-1])


@pytest.mark.parametrize("seed", range(3))
def test_joins_versions_causes_and_late_features_do_not_depend_on_batches(seed):
    random, ids = np.random.default_rng(seed), np.arange(6000)
    true, sites = random.integers(4, size=6000), random.choice(["fr", "de"], 6000)
    is_bad = (ids > 4000) & (sites == "de") | (random.random(6000) < 0.1)
    pred = (np.where(is_bad, random.integers(4, size=6000), true) + (ids >= 2500)) % 4
    order = np.argsort(np.append(ids, ids + random.integers(1, 30 + ids // 30)), kind="stable")
    nothing, values = np.full(6000, None), true + random.normal(size=6000)
    columns = {
        "site": sites,
        "v": ids // 2500,
        "x": values,
        "y": np.where(ids > 3000, values, None),
    }
    true, pred = np.append(nothing, true)[order], np.append(pred, nothing)[order]
    columns, keys, found = {x: np.tile(y, 2)[order] for x, y in columns.items()}, order % 6000, []
    for cuts in ([], odd_cuts(12_000)):
        monitor = Monitor(by="site", model_version="v", features=["x", "y"], join_timeout=150)
        for part in np.split(np.arange(12_000), cuts):
            features = {name: each[part] for name, each in columns.items()}
            monitor.update_many(true[part], pred[part], id=keys[part], features=features)
            monitor = Monitor.from_bytes(monitor.to_bytes()) if len(part) % 3 == 0 else monitor
        found.append(results(monitor))
    assert {kind for _, kind, _ in found[0][1]} >= {"opened", "version", "warning"}
    assert found[1] == roughly(found[0])
