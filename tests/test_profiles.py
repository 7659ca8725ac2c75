"""`feature_ami` in the library, against scikit-learn's AMI."""

import copy
import pickle
import re
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import cluster
from sklearn.metrics import adjusted_mutual_info_score

import incremental_info as ii
from incremental_info import batch, metrics
from tests.helpers.features import by_scikit_learn, clustered


def filled(features, clusters, **settings):
    (profiles := ii.ClusterProfiles(**settings)).update_many(features, clusters)
    return profiles


def test_a_batch_gives_scikit_learns_mean_ami():
    features, clusters = clustered()
    expected, profiles = by_scikit_learn(features, clusters, features), filled(features, clusters)
    assert profiles.by_feature() == pytest.approx(dict(enumerate(expected)), abs=1e-10)
    assert list(profiles.by_feature()) == [0, 1, 2]
    assert profiles.score() == pytest.approx(np.mean(expected), abs=1e-10)
    assert batch.feature_ami_score(features, clusters) == pytest.approx(
        np.mean(expected), abs=1e-10
    )


@pytest.mark.parametrize("window", [None, ii.Sliding(300), ii.Sliding(timedelta(seconds=300))])
def test_a_window_holds_the_latest_rows_under_the_first_bins(window):
    (features, clusters), times = clustered(), np.arange(1500)
    loop, bulk = ii.ClusterProfiles(window), ii.ClusterProfiles(window)
    for row in zip(features, clusters.tolist(), [1] * 1500, times, strict=True):
        loop.update(*row)
    for part in np.split(times, [150, 700]):
        bulk.update_many(features[part], clusters[part], t=part)
        bulk = ii.ClusterProfiles.from_bytes(pickle.loads(pickle.dumps(bulk)).to_bytes())
    kept = slice(-300 if window else 0, None)
    expected = by_scikit_learn(features[kept], clusters[kept], features[:200])
    assert loop.score() == bulk.score() == pytest.approx(np.mean(expected), abs=1e-10)
    assert loop.describe() == bulk.describe()


@given(st.lists(st.tuples(*[st.sampled_from(["a", "b", "c", None])] * 3), min_size=1, max_size=40))
def test_text_and_missing_values_are_labels(rows):
    profiles = ii.ClusterProfiles()
    for one, other, cluster_ in rows:
        profiles.update({"one": one} | ({"other": other} if other else {}), cluster_)
    *columns, clusters = ([str(each) for each in column] for column in zip(*rows, strict=True))
    amis = [adjusted_mutual_info_score(x, clusters) for x in columns if len(set(x)) > 1]
    expected = np.mean(amis) if amis else 0
    assert profiles.score() == pytest.approx(expected, abs=1e-9)
    features = [row[:2] for row in rows]
    assert batch.feature_ami_score(features, clusters) == pytest.approx(expected, abs=1e-9)


def test_ids_times_and_constants_are_left_out_but_a_stuck_feature_is_not():
    features, clusters = clustered()
    frame = pd.DataFrame({"x": features[:, 0], "same": 7, "row": range(1500)})
    frame["at"] = pd.date_range("2024-01-01", periods=1500, freq="min")
    frame["name"] = [f"user {n}" for n in range(1500)]
    profiles = filled(frame, clusters, window=ii.Sliding(1000))
    assert list(profiles.by_feature()) == ["x"]
    assert batch.feature_ami_score(frame, clusters) == pytest.approx(
        filled(frame, clusters).score()
    )
    profiles.update_many(frame.assign(x=0.5), clusters)
    assert profiles.by_feature() == {"x": 0}


def test_one_cluster_scores_nothing():
    features = clustered()[0]
    assert (
        filled(features, [0] * 1500).score() == batch.feature_ami_score(features, [0] * 1500) == 0
    )


def test_lists_count_as_their_elements():
    features, clusters = clustered()
    expected = filled(features, clusters).score()
    for frame in ({"e": features}, pl.DataFrame({"e": features.tolist()})):
        assert list((profiles := filled(frame, clusters)).by_feature()) == ["e[0]", "e[1]", "e[2]"]
        assert profiles.score() == expected


def test_a_description_is_true_of_the_rows():
    features, clusters = clustered()
    frame = pd.DataFrame({"price": features[:, 0], "site": np.where(clusters == 1, "fr", "de")})
    frame["count"] = clusters * 2 + np.arange(1500) % 2
    for key, traits in filled(frame, clusters).describe().items():
        for trait in traits:
            values, words = frame[trait["feature"]], trait["text"].split(" ", 1)[1]
            ends = [float(each) for each in re.findall(r"-?[\d.]+", words)]
            low = ends[0] if re.match("above|at least|from", words) else -np.inf
            high = ends[-1] if re.search("below|at most|to", words) else np.inf
            is_there = values == words[3:] if words.startswith("is") else values.between(low, high)
            assert is_there[clusters == key].mean() == pytest.approx(trait["share"], abs=0.02)
            assert is_there.mean() == pytest.approx(trait["overall"], abs=0.02)
    assert filled(frame, clusters).describe(1)[1][0]["text"] in (
        "site is fr",
        "count from 2 to 3",
    )
    assert filled(frame, np.roll(clusters, 1)).describe() == {key: [] for key in range(4)}


def test_it_refuses_what_ami_refuses_and_changes_nothing():
    with pytest.raises(ValueError, match="whole counts"):
        ii.ClusterProfiles(ii.Fading(10))
    profiles = filled(*clustered())
    before, wide = profiles.to_bytes(), np.zeros((1, 10_001))
    for arguments, words in [
        ((wide, [0]), "10,000 features"),
        ((np.zeros((10_001, 3)), range(10_001)), "10,000 clusters"),
        ((np.zeros((2, 3)), [0]), "differ in length"),
        ((np.zeros((1, 3)), [0], [-1]), "weight"),
    ]:
        with pytest.raises(ValueError, match=words):
            profiles.update_many(*arguments)
    assert profiles.to_bytes() == before
    profiles.update([0, 0, 0], 0, w=0.5)
    with pytest.raises(ValueError, match="whole"):
        profiles.score()


def test_the_metric_judges_a_river_clusterer():
    model, metric = cluster.KMeans(4, sigma=3, seed=0), metrics.FeatureAMI(window=ii.Sliding(500))
    features, clusters = clustered()[0], []
    for row in map(dict, map(enumerate, features)):
        model.learn_one(row)
        clusters.append(model.predict_one(row))
        metric.update(row, clusters[-1], model.centers)
    expected = np.mean(by_scikit_learn(features[-500:], clusters[-500:], features[:200]))
    assert metric.get() == copy.deepcopy(metric).get() == pytest.approx(expected)
    assert metric.works_with(model)
    assert metric.clone().get() == 0


def test_features_that_have_left_the_window_make_room_for_new_ones():
    profiles = ii.ClusterProfiles(ii.Sliding(20))
    for number in range(11_000):
        profiles.update({"site": "ab"[number % 2], f"word {number}": "x"}, number % 2)
    assert profiles.by_feature()["site"] == 1


def test_infinity_is_described_as_such():
    features, clusters = clustered()
    (profiles := ii.ClusterProfiles()).update_many(
        {"x": np.where(clusters, features[:, 2], np.inf)}, clusters
    )
    assert profiles.describe()[0][0]["text"] == "x is infinite"
