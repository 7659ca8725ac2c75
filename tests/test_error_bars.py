"""Intervals and comparisons, against the jackknife written out with scikit-learn."""

import dataclasses

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

import incremental_info as ii
from incremental_info._measures.registry import PAIR_MEASURES
from tests.helpers import interval_trials
from tests.helpers.streams import agreeing

ORACLES = {
    "nmi": metrics.normalized_mutual_info_score,
    "ami": metrics.adjusted_mutual_info_score,
    "ari": metrics.adjusted_rand_score,
}


def filled(true, pred, window=None, w=None):
    table = ii.Contingency(window)
    table.update_many(true, pred, w)
    return table


def with_scattered_errors(rows, classes):
    true, noise = np.random.default_rng(0).integers(classes, size=(2, rows))
    return true, np.where(np.arange(rows) % 10, true, noise)


@pytest.mark.parametrize("name", ORACLES)
def test_the_interval_is_the_jackknife_over_rows(name):
    true, pred = agreeing(200, 3)
    score = ORACLES[name](true, pred)
    less_one = np.array([ORACLES[name](np.delete(true, n), np.delete(pred, n)) for n in range(200)])
    corrected, error = 200 * score - 199 * less_one.mean(), np.sqrt(199 * less_one.var())
    margin = stats.norm.ppf(0.95) * error
    expected = score, corrected, corrected - margin, corrected + margin, True
    found = filled(true, pred).estimate(name, level=0.9)
    assert dataclasses.astuple(found) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("name", ["nmi", "ami", "ari", "variation_of_info", "purity"])
def test_reliable_intervals_cover_the_truth(name):
    cases = (5, 200, 0.5, False), (10, 1000, 0.5, True), (3, 3000, 0.9, False), (2, 500, 0, False)
    covered = np.concatenate([interval_trials.coverage(name, *case)[0] for case in cases])
    assert len(covered) > 100
    assert 0.92 <= covered.mean() < 0.995


@pytest.mark.parametrize("case", [(100, 3000, 0.8, True), (200, 10_000, 0.5, True)])
def test_ami_on_many_classes_of_unequal_size_needs_more_rows(case):
    """Its intervals cover the truth only about half to two thirds of the time here."""
    reliable, _ = interval_trials.coverage("ami", *case, runs=3)
    assert reliable == []


@pytest.mark.parametrize("measure", PAIR_MEASURES.values(), ids=PAIR_MEASURES)
def test_every_measure_has_an_estimate_that_leaves_a_window_as_it_was(measure):
    true, pred = agreeing(3000, 3)
    table = filled(true, pred, ii.Sliding(1000))
    before = table.to_bytes()
    estimate = table.estimate(measure.name)
    assert measure.low <= estimate.low <= estimate.corrected <= estimate.high <= measure.high
    assert estimate.reliable == measure.has_interval
    assert estimate == filled(true[2000:], pred[2000:]).estimate(measure.name)
    assert table.to_bytes() == before


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("nmi", ([], [])),
        ("ami", ([0], [0])),
        ("ami", (np.arange(990) % 30, np.r_[np.arange(900) % 30, np.arange(90) // 3])),
        ("nmi", agreeing(200, 50)),
        ("nmi", with_scattered_errors(1000, 100)),
        ("homogeneity", with_scattered_errors(20_000, 500)),
        ("nmi", (np.arange(5000) % 4, np.arange(5000) % 4)),
        ("completeness", (np.arange(5000) % 4, np.arange(5000) % 2)),
        ("purity", np.random.default_rng(0).integers(5, size=(2, 5000))),
        (
            "matched_accuracy",
            (agreeing(5000, 4)[0], agreeing(5000, 4)[1] * 2 + np.arange(5000) % 2),
        ),
    ],
)
def test_what_cannot_be_trusted_says_so(name, labels):
    assert filled(*labels).estimate(name).reliable is False


@pytest.mark.parametrize("scale", [1e3, 1e7, 1e9, 1e12])
def test_huge_weights_give_no_confident_nonsense(scale):
    estimate = filled([0, 0, 1, 1], [0, 1, 0, 1], w=scale * np.array([40, 10, 10, 40])).estimate(
        "nmi"
    )
    assert estimate.reliable == (scale < 1e9)
    assert estimate.low <= estimate.score <= estimate.high


def test_refusals():
    true, pred = agreeing(100, 3)
    for table in (filled(true, pred, ii.Fading(50)), filled(true, pred, w=0.123)):
        with pytest.raises(ValueError, match="whole counts"):
            table.estimate("nmi")
    for options, cause in (({"level": 95}, "level"), ({"beta": 2}, "unknown option")):
        with pytest.raises(ValueError, match=cause):
            filled(true, pred).estimate("nmi", **options)
        with pytest.raises(ValueError, match=cause):
            ii.compare(true, {"a": pred}, **options)
    with pytest.raises(ValueError, match="use compare"):
        filled(*agreeing(10**5, 100)).estimate("matched_accuracy")
    with pytest.raises(ValueError, match="differ in length"):
        ii.compare(true, {"a": pred, "b": pred[1:]})
    with pytest.raises(ValueError, match="too few"):
        ii.compare(true[:40], {"a": pred[:40]})
    with pytest.raises(TypeError, match="must map names"):
        ii.compare(true, [pred, pred])
    with pytest.warns(UserWarning, match="too few rows"):
        ii.compare(true, {"a": pred, "ids": np.arange(100)})


def test_a_comparison_is_the_jackknife_over_blocks():
    true, old = agreeing(1200, 4)
    new = np.where(np.arange(1200) % 9, old, true)

    def gain(rows):
        return ORACLES["ami"](true[rows], new[rows]) - ORACLES["ami"](true[rows], old[rows])

    whole, block = gain(slice(None)), np.arange(1200) // 100
    pseudo_values = [12 * whole - 11 * gain(block != n) for n in range(12)]
    test = stats.ttest_1samp(pseudo_values, 0)
    first, second, same = ii.compare(true, {"old": old, "new": new, "same": old + 5}, blocks=12)
    keys = "difference", "difference_low", "difference_high", "p_value"
    assert [second[key] for key in keys] == pytest.approx(
        [whole, *test.confidence_interval(), test.pvalue], abs=1e-8
    )
    assert [first[key] for key in keys] == [None] * 4
    assert [same[key] for key in keys] == [0, 0, 0, 1]
    assert first["low"] < first["score"] < first["high"]


@pytest.mark.parametrize("repeats", [1, 8])
@pytest.mark.slow
def test_equal_models_are_seldom_told_apart(repeats):
    assert interval_trials.told_apart("ami", 2400, repeats, 0, runs=150) <= 0.1


@pytest.mark.parametrize("name", ["homogeneity", "mutual_info"])
@pytest.mark.parametrize(("rows", "classes", "parts"), [(2000, 7, 40), (5000, 60, 3)])
def test_a_lead_from_splitting_clusters_at_random_is_doubted(name, rows, classes, parts):
    true, pred = with_scattered_errors(rows, classes)
    split = pred * parts + np.random.default_rng(1).integers(parts, size=rows)
    with pytest.warns(UserWarning, match="too few rows"):
        ii.compare(true, {"whole": pred, "split": split}, name)


@pytest.mark.parametrize("name", ["q0", "reduced_nmi"])
def test_a_charge_for_many_clusters_stays_in_the_comparison(name):
    true, pred = agreeing(3000, 4)
    _, split = ii.compare(true, {"whole": pred, "split": pred * 5 + np.arange(3000) % 5}, name)
    middle = (split["difference_low"] + split["difference_high"]) / 2
    assert middle == pytest.approx(split["difference"])


def test_a_model_that_is_mostly_wrong_is_not_said_to_have_too_few_errors():
    (table := ii.Contingency()).update_many(np.arange(1000) % 10, [0] * 1000)
    estimate, doubt = table._estimate("nmi", 0.95, {})
    assert (estimate.reliable, "errors" in doubt) == (False, False)
