import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import river.metrics
import sklearn.metrics
from river import datasets, evaluate, linear_model, preprocessing, utils

import incremental_info as ii
from incremental_info import batch, metrics
from tests.helpers.paths import KNOWN

RANDOM = np.random.default_rng(0)
LABELS = RANDOM.integers(3, size=80)
PROBABILITIES = RANDOM.dirichlet(np.ones(3), 80)
WEIGHTS = RANDOM.random(80)
SAMPLES = list(zip(LABELS, [dict(enumerate(row)) for row in PROBABILITIES], WEIGHTS, strict=True))


@pytest.mark.parametrize(
    "case", [case for case in KNOWN if case["metric"] == "log_loss"], ids=lambda case: case["id"]
)
def test_known_case(case):
    loss = batch.log_loss(case["y_true"], case["y_pred"], **case["kwargs"])
    assert loss == pytest.approx(case["expected"], abs=1e-14)


def test_worked_value():
    animals = ["cat", "dog", "dog", "cat"]
    rows = [(0.2, 0.8), (0.6, 0.4), (0.75, 0.25), (0.45, 0.55)]
    metric = metrics.CrossEntropy()
    metric.update_many(animals, pd.DataFrame(rows, columns=["cat", "dog"]))
    assert [metric.get(), batch.log_loss(animals, rows)] == pytest.approx([1.1776326754115] * 2)


@pytest.mark.parametrize("options", [{}, {"normalize": False}, {"sample_weight": WEIGHTS}])
@pytest.mark.parametrize(
    "data",
    [
        (LABELS, PROBABILITIES),
        (np.eye(3)[LABELS], PROBABILITIES),
        (LABELS == 1, PROBABILITIES[:, 1]),
        (np.where(LABELS == 1, "yes", "no"), PROBABILITIES[:, :1]),
    ],
)
def test_batch_against_scikit_learn(data, options):
    expected = sklearn.metrics.log_loss(*data, **options)
    assert batch.log_loss(*data, **options) == pytest.approx(expected, rel=1e-13)


def test_windows_and_reverts_are_exact():
    windowed, reverted, fresh = (
        metrics.CrossEntropy(window=w) for w in (ii.Sliding(30), None, None)
    )
    for label, probabilities, weight in SAMPLES:
        reverted.update(label, probabilities, weight)
        windowed.update(label, reused := dict(probabilities), weight)
        reused.clear()
    for sample in SAMPLES[:50]:
        reverted.revert(*sample)
    fresh.update_many(*zip(*SAMPLES[50:], strict=True))
    expected = sklearn.metrics.log_loss(LABELS[50:], PROBABILITIES[50:], sample_weight=WEIGHTS[50:])
    assert windowed.get() == reverted.get() == fresh.get() == pytest.approx(expected, rel=1e-14)
    assert pickle.loads(pickle.dumps(windowed)).get() == windowed.get()
    assert windowed.clone().window == ii.Sliding(30)


def test_fading():
    metric = metrics.LogLoss(window=ii.Fading(2))
    metric.update_many(LABELS == 1, PROBABILITIES[:, 1])
    weights = 0.5 ** (np.arange(80)[::-1] / 2)
    expected = sklearn.metrics.log_loss(LABELS == 1, PROBABILITIES[:, 1], sample_weight=weights)
    assert metric.get() == pytest.approx(expected, rel=1e-12)


def test_a_label_missing_from_the_prediction_is_charged():
    metric = metrics.CrossEntropy()
    metric.update("c", {"a": 0.5, "b": 0.5})
    assert metric.get() == pytest.approx(-math.log(1e-15))


@pytest.mark.parametrize("bad", [-0.1, 1.1, math.nan])
def test_impossible_probabilities_change_nothing(bad):
    binary, general = metrics.LogLoss(), metrics.CrossEntropy()
    for call in (
        lambda: binary.update_many([True, True], [0.5, bad]),
        lambda: general.update("a", {"a": 0.5, "b": bad}),
        lambda: batch.log_loss([0, 1], [0.5, bad]),
    ):
        with pytest.raises(ValueError, match="from 0 to 1"):
            call()
    assert binary.get() == general.get() == 0


def test_beside_rivers_own_in_progressive_validation():
    ours, theirs = metrics.LogLoss(), river.metrics.LogLoss()
    general, rolling = metrics.CrossEntropy(), utils.Rolling(metrics.LogLoss, 5000)
    model = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    evaluate.progressive_val_score(datasets.Phishing(), model, ours + theirs + general)
    evaluate.progressive_val_score(datasets.Phishing(), model.clone(), rolling)
    assert [ours.get(), general.get(), rolling.get()] == pytest.approx([theirs.get()] * 3)


def test_columns_of_other_libraries():
    table = pa.table({"0": [0.9, 0.2], "1": [0.1, 0.8]})
    expected = sklearn.metrics.log_loss([0, 1], [0.1, 0.8])
    for kind, predictions in [
        (metrics.CrossEntropy, table),
        (metrics.CrossEntropy, pl.from_arrow(table)),
        (metrics.LogLoss, table["1"]),
    ]:
        assert kind().trace(pa.array([0, 1]), predictions)[-1] == pytest.approx(expected)
    rows = [[0.9, 0.1], [0.2, 0.8]]
    assert batch.log_loss([[1, 0], [0, 1]], rows) == pytest.approx(expected)
    assert batch.log_loss([(1, 2), "b"], rows, labels=[(1, 2), "b"]) == pytest.approx(expected)
    with pytest.raises(ValueError, match="matrix"):
        metrics.LogLoss().update_many([0, 1], np.array(rows))


@pytest.mark.parametrize(
    "names", [("False", "True"), ("false", "true"), ("0", "1"), ("0.0", "1.0")]
)
@pytest.mark.parametrize("labels", [[1, 0], [True, False], [1.0, 0.0]])
@pytest.mark.parametrize(
    "make", [metrics.LogLoss, metrics.CrossEntropy, lambda: metrics.BlockMean(metrics.LogLoss(), 2)]
)
def test_columns_named_by_text_meet_any_spelling_of_their_label(make, labels, names):
    metric = make()
    metric.update_many(pa.array(labels), pl.DataFrame({names[0]: [0.2, 0.6], names[1]: [0.8, 0.4]}))
    assert metric.get() == pytest.approx(sklearn.metrics.log_loss([1, 0], [0.8, 0.4]))


def test_predictions_that_name_no_binary_label_are_refused():
    with pytest.raises(ValueError, match="True or False, not of 'p'"):
        metrics.LogLoss().update_many([1, 0], pl.DataFrame({"p": [0.8, 0.4]}))
    with pytest.raises(TypeError, match="one dict"):
        metrics.LogLoss().update_many([1, 0], {0: 0.2, 1: 0.8})
