"""Features that are many, rare, sparse or passing; and tables that must stay bounded."""

from datetime import timedelta

import numpy as np
import pytest
from river import feature_extraction
from scipy import sparse
from sklearn.metrics import adjusted_mutual_info_score as ami

import incremental_info as ii
from incremental_info import batch, metrics
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._profiling.row_encoder import RowEncoder
from incremental_info.monitor import Monitor
from tests.helpers.cutting import fed, odd_cuts, results, roughly, told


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


def retrained_on_products(rows, shelf_life, rows_of_a_version):
    """Each version renumbers the clusters, and each cluster's product is replaced now and then."""
    random, numbers = np.random.default_rng(0), np.arange(rows)
    kinds, versions = random.integers(4, size=rows), numbers // rows_of_a_version
    return (kinds + versions) % 4, {
        "grade": kinds + random.integers(2, size=rows),
        "colour": np.array([*"pqrs"])[(kinds + (random.random(rows) < 0.2)) % 4],
        "product": (numbers // shelf_life * 4 + kinds).astype(str),
        "site": random.choice(["fr", "de", "uk"], rows, p=[0.6, 0.35, 0.05]),
        "v": versions,
    }


BY_PRODUCTS = {"features": ["grade", "colour", "product"], "by": "site", "model_version": "v"}


@pytest.mark.parametrize(("shelf_life", "rows_of_a_version"), [(40, 5000), (1000, 520)])
def test_values_that_the_baseline_lacks_are_no_loss(shelf_life, rows_of_a_version):
    clusters, columns = retrained_on_products(25_000, shelf_life, rows_of_a_version)
    assert told(fed(None, clusters, columns=columns, **BY_PRODUCTS), "opened") == []


def test_a_cluster_that_fails_in_one_segment_is_found_among_new_values():
    clusters, columns = retrained_on_products(14_000, 1000, 10_000)
    is_moved = (columns["v"] == 1) & (columns["site"] == "de") & (clusters == 0)
    monitor = fed(None, clusters + 2 * is_moved, columns=columns, **BY_PRODUCTS)
    (cause,) = monitor.explain(10_001, 14_000)["causes"]
    assert cause["text"].startswith("cluster 1 in site de")
    assert told(monitor, "opened")[0]["text"].startswith("Cluster 1 in site de has been")


def test_clusters_are_matched_across_versions_by_the_values_that_both_have():
    clusters, columns = retrained_on_products(6000, 40, 3000)
    columns["order"], columns["coupon"] = columns["product"], columns["product"]
    monitor = fed(
        None,
        clusters,
        columns=columns,
        features=["grade", "product", "order", "coupon"],
        model_version="v",
    )
    assert told(monitor, "version")[0]["version"]["same"] == {
        "1": "0",
        "2": "1",
        "3": "2",
        "0": "3",
    }


def test_a_segment_whose_values_turn_to_noise_is_a_cause():
    clusters, columns = retrained_on_products(14_000, 10**6, 10**6)
    is_garbled = (np.arange(14_000) >= 10_000) & (columns["site"] == "de")
    noise = np.random.default_rng(1).choice([*"WXYZ"], 14_000)
    columns["product"] = np.where(is_garbled, noise, columns["product"])
    (cause,) = fed(None, clusters, columns=columns, **BY_PRODUCTS).explain(10_001, 14_000)["causes"]
    assert (cause["group"], cause["label"]) == ("de", None)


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


def awkward_features(rows=6000):
    random, numbers = np.random.default_rng(0), np.arange(rows)
    clusters, is_late = random.integers(5, size=rows), numbers > 2000
    values = clusters + random.normal(size=rows)
    return clusters, {
        "measurement": values,
        "grades": clusters + random.integers(2, size=rows),
        "constant": np.ones(rows),
        "late": np.where(is_late, values, np.nan),
        "late whole numbers": np.where(is_late, (20 * values).round(), np.nan),
        "late row number": np.where(is_late, numbers, np.nan),
        "late id": np.where(is_late, numbers.astype(str), None),
        "late date": np.where(is_late, [f"2024-01-{1 + n // 1000:02}" for n in numbers], None),
        "rare": np.where((random.random(rows) < 0.05) & (clusters == 1), values, np.nan),
        "cities": (5 * random.integers(600, size=rows) + clusters).astype(str),
        "text among numbers": np.where(values < -1, "low", values.astype(object)),
    }


@pytest.mark.parametrize("name", awkward_features()[1])
def test_the_monitor_and_the_library_encode_a_feature_alike(name):
    clusters, features = awkward_features()
    columns = {"own": features[name], "other": features["measurement"][::-1]}
    profiles = ii.ClusterProfiles(ii.Sliding(1000))
    for part in np.split(np.arange(6000), 60):
        profiles.update_many({x: y[part] for x, y in columns.items()}, clusters[part])
    monitor = fed(None, clusters, columns=columns, features=[*columns], cuts=odd_cuts(6000))
    # The library takes the first 20 whole numbers for codes, so its bins come from later rows.
    tolerance = 0.01 if name == "late whole numbers" else 1e-10
    assert feature_ami(monitor) == pytest.approx(profiles.score(), abs=tolerance)
    is_left_out = name in ("constant", "late row number", "late id", "late date")
    assert ("own" not in profiles.by_feature()) == is_left_out


def documents(rows, own_words, seed=0):
    """Each has six words of its topic, and 14 from a long tail. Gives the topics too."""
    random, chances = np.random.default_rng(seed), 1 / np.arange(1, 30_001)
    topics = random.integers(10, size=rows)
    words = random.choice(30_000, (rows, 20), p=chances / chances.sum())
    words[:, :6] = 30_000 + own_words * topics[:, None] + random.integers(own_words, size=(rows, 6))
    weights = random.random(words.shape).tolist()
    return topics, np.array(
        [dict(zip(*x, strict=True)) for x in zip(words.tolist(), weights, strict=True)]
    )


@pytest.mark.parametrize("own_words", [5, 20, 50])
def test_a_model_of_sparse_rows_is_well_until_it_breaks(own_words):
    topics, rows = documents(9000, own_words)
    monitor = fed(None, topics[:8000], columns={"tfidf": rows[:8000]}, features=["tfidf"])
    assert monitor.events() == []
    traits = [x["text"] for each in monitor.snapshot()["profiles"].values() for x in each]
    assert len(traits) == 30
    assert not any("infinite" in text for text in traits)
    monitor.update_many(None, np.roll(topics[8000:], 1), features={"tfidf": rows[8000:]})
    assert monitor.snapshot()["verdict"]["state"] == "attention"


def test_sparse_rows_take_room_by_their_values():
    topics, rows = documents(10_000, 50)
    columns, window = {"tfidf": rows}, ii.Sliding(10_000)
    monitor = fed(None, topics, columns=columns, features=["tfidf"], window=window)
    assert len(monitor.to_bytes()) < 6e6  # Two bytes for each row and word would be 200 MB.


def test_a_restart_after_codes_were_freed_changes_no_later_code():
    """The search for new numberings hashes the codes, so other codes would change its results."""
    encoder, rows = RowEncoder({"x": "labels"}), np.arange(1, 3001)
    for turn in range(4):
        restarted = RowEncoder._from_state(encoder._state())
        values = {"x": MixedColumn.of([f"{turn} {row}" for row in rows])}
        codes = encoder.encode(values, 3000 * turn + rows).values
        assert restarted.encode(values, 3000 * turn + rows).values.tolist() == codes.tolist()
        encoder.free_values(codes[turn::7])


def test_words_that_have_left_the_window_make_room_whatever_the_batches():
    random, numbers = np.random.default_rng(0), np.arange(40_000)
    topics, era = random.integers(3, size=40_000), numbers // 2000
    rows = np.array(
        [
            {f"{x} in {y}": 1.0, f"typo {n}": 0.5, f"other typo {n // 2}": 0.5}
            for n, x, y in zip(numbers, topics, era // 10, strict=True)
        ]
    )
    ways = [
        fed(None, topics, columns={"words": rows}, features=["words"], cuts=cuts)
        for cuts in ([], [*range(777, 40_000, 7777)])
    ]
    assert results(ways[1]) == roughly(results(ways[0]))
    assert ways[0].snapshot()["profiles"]["0"][0]["feature"] == "words[0 in 1]"


def test_one_off_words_leave_room_for_a_feature_that_starts_late():
    random, numbers = np.random.default_rng(0), np.arange(16_000)
    clusters = random.integers(4, size=16_000)
    words = np.array([{f"typo {n} {x}": 1.0 for x in "abcd"} for n in numbers])
    late = np.where(numbers >= 9000, clusters + random.normal(0, 0.1, 16_000), np.nan)
    columns = {"words": words, "late": late, "plain": clusters % 2}
    monitor = fed(
        None,
        clusters[:13_000],
        columns={x: y[:13_000] for x, y in columns.items()},
        features=[*columns],
    )
    assert monitor.events() == []
    rest = {x: y[13_000:] for x, y in columns.items()} | {"late": np.roll(late[13_000:], 1)}
    monitor.update_many(None, clusters[13_000:], features=rest)
    assert "no longer differ as much in late" in monitor.snapshot()["verdict"]["text"]


@pytest.mark.parametrize("cuts", [(), odd_cuts(12_000)])
def test_a_break_soon_after_a_column_joins_is_found_and_dated(cuts):
    random, numbers = np.random.default_rng(0), np.arange(12_000)
    clusters = random.integers(4, size=12_000)
    late = np.where(numbers >= 9000, clusters + random.normal(0, 0.1, 12_000), np.nan)
    late[11_000:] = np.roll(late[11_000:], 1)
    columns = {"late": late, "plain": clusters % 2}
    (event,) = fed(None, clusters, columns=columns, cuts=cuts, features=[*columns]).events()
    assert event["row"] == 11_200
    assert event["text"].startswith("Quality dropped at about row 11,001.")


def test_one_long_list_adds_no_feature_to_a_monitor():
    clusters = np.arange(3000) % 3
    lists = [[float(x), n % 7 / 7] for n, x in enumerate(clusters)]
    plain = feature_ami(fed(None, clusters, columns={"e": np.array(lists)}, features=["e"]))
    lists[2500] = lists[2500] + [0.5] * 1500
    columns = {"e": np.array(lists, object)}
    assert feature_ami(fed(None, clusters, columns=columns, features=["e"])) == plain


def test_ragged_lists_score_as_their_padded_columns():
    random = np.random.default_rng(0)
    clusters, matrix = random.integers(3, size=900), random.normal(size=(900, 4))
    matrix[np.arange(4) > clusters[:, None] + random.integers(2, size=(900, 1))] = np.nan
    ragged = {"e": [row[~np.isnan(row)].tolist() for row in matrix]}
    (profiles := ii.ClusterProfiles()).update_many(ragged, clusters)
    expected = batch.feature_ami_score(matrix, clusters)
    assert profiles.score() == pytest.approx(expected, abs=1e-10)
    assert batch.feature_ami_score(ragged, clusters) == pytest.approx(expected, abs=1e-10)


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
