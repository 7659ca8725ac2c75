"""`compare` on models that renumber their clusters."""

import warnings

import numpy as np
import pytest
from sklearn.metrics import adjusted_mutual_info_score

import incremental_info as ii
from tests.helpers.running import readings, run, write_csv


def noisy(true, share, random, clusters=8):
    is_wrong = random.random(len(true)) < share
    return np.where(is_wrong, random.integers(clusters, size=len(true)), true)


@pytest.fixture(scope="module")
def online():
    random = np.random.default_rng(0)
    true = random.integers(8, size=8100)
    parts = np.array_split(noisy(true, 0.02, random), 4)
    renumbered = np.concatenate([random.permutation(8)[part] for part in parts])
    return true, {"renumbered": renumbered, "noisy": noisy(true, 0.2, random)}


@pytest.mark.parametrize("measure", ["ami", "nmi", "variation_of_info", "bcubed_f1"])
@pytest.mark.parametrize("order", [1, -1])
def test_pooled_rows_name_no_winner(online, measure, order):
    true, models = online
    with pytest.warns(UserWarning, match="'renumbered' scores 0.9.*block=N"):
        _, second = ii.compare(true, dict(list(models.items())[::order]), measure)
    assert second["difference_low"] < 0 < second["difference_high"]
    assert second["p_value"] == 1


def test_the_score_by_blocks_is_the_mean_of_the_finished_blocks(online):
    true, models = online
    results = ii.compare(true, models, block=500)
    for result, pred in zip(results, models.values(), strict=True):
        blocks = (x[:8000].reshape(-1, 500) for x in (true, pred))
        mean = np.mean(list(map(adjusted_mutual_info_score, *blocks)))
        assert result["score"] == pytest.approx(mean)
    assert results[1]["difference_high"] < -0.2


def test_the_command_agrees(online, tmp_path):
    true, models = online
    log = write_csv(tmp_path / "log.csv", ["y", *models], zip(true, *models.values(), strict=True))
    arguments = "compare", log, "--true", "y", "--pred", "renumbered", "--pred", "noisy"
    assert "is better than" not in run(*arguments).output
    assert "--block" in run(*arguments).stdout
    assert "renumbered is better than noisy" in run(*arguments, "--block", 500).stdout
    expected = ii.compare(true, models, block=500)[1]
    assert readings(*arguments, "--block", 500)[1] == pytest.approx(expected)


@pytest.mark.parametrize("order", ["random", "sorted", "in runs of eight"])
@pytest.mark.parametrize(("rows", "classes"), [(90, 2), (600, 8), (20_000, 8), (20_000, 300)])
def test_steady_models_are_not_said_to_renumber(rows, classes, order):
    random = np.random.default_rng(rows)
    true = (np.sort if order == "sorted" else np.array)(random.integers(classes, size=rows))
    models = {
        "noisy": noisy(true, 0.3, random, classes),
        "merging": noisy(true % max(1, classes // 2), 0.002, random),
        "splitting": true * 20 + random.integers(20, size=rows),
    }
    if order == "in runs of eight":
        true, models = true.repeat(8), {name: each.repeat(8) for name, each in models.items()}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ii.compare(true, models, "nmi")
    assert not [each for each in caught if "renumbers" in str(each.message)]


@pytest.mark.parametrize(("classes", "every"), [(10, 100), (2, 100), (10, 700), (200, 5000)])
def test_renumbering_is_noticed_however_long_the_stream_is(classes, every):
    random = np.random.default_rng(0)
    true = random.integers(classes, size=350_000)
    online = (true + random.integers(classes, size=len(true) // every).repeat(every)) % classes
    with pytest.warns(UserWarning, match="'online' scores"):
        results = ii.compare(true, {"old": noisy(true, 0.2, random, classes), "online": online})
    assert results[1]["p_value"] == 1


def test_a_model_that_loses_in_every_block_still_loses(online):
    true, models = online
    poor = noisy(models["renumbered"], 0.4, np.random.default_rng(1))
    assert ii.compare(true, {"poor": poor, "perfect": true})[1]["difference_low"] > 0.5


def test_deduplicators_are_compared_on_the_entities_that_they_have():
    random = np.random.default_rng(0)
    true = random.permutation(np.arange(6000) // 3)
    splitting = np.where(random.random(6000) < 0.15, 6000 + np.arange(6000), true)
    merging = np.where(true < 800, true // 2 * 2, true)
    first, second = ii.compare(true, {"splitting": splitting, "merging": merging}, "bcubed_f1")
    assert first["low"] < first["score"] < first["high"]
    assert second["difference_low"] < second["difference"] < min(0, second["difference_high"])


def test_the_interval_by_blocks_covers_a_difference_of_nothing():
    random, misses = np.random.default_rng(0), 0
    for _ in range(100):
        true = random.integers(8, size=2000)
        models = {name: noisy(true, 0.2, random) for name in "ab"}
        misses += ii.compare(true, models, "nmi", block=250)[1]["p_value"] < 0.05
    assert 1 <= misses <= 11


@pytest.mark.parametrize("block", [0, 1, 2.5, True, 5000])
def test_a_block_that_cannot_work_is_refused(online, block):
    with pytest.raises(ValueError, match="block"):
        ii.compare(*online, block=block)
