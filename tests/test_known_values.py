"""Published values, and small inputs on which other libraries have gone wrong."""

import numpy as np
import pytest
import scipy.sparse
import sklearn.metrics

import incremental_info as ii
from incremental_info import batch, metrics
from tests.helpers.paths import KNOWN
from tests.helpers.strategies import columns, table_of
from tests.helpers.streams import agreeing

CLASSES = {
    "mutual_info_score": metrics.MutualInfo,
    "normalized_mutual_info_score": metrics.NormalizedMutualInfo,
    "adjusted_mutual_info_score": metrics.AdjustedMutualInfo,
    "homogeneity_score": metrics.Homogeneity,
    "completeness_score": metrics.Completeness,
    "v_measure_score": metrics.VBeta,
    "rand_score": metrics.Rand,
    "adjusted_rand_score": metrics.AdjustedRand,
    "fowlkes_mallows_score": metrics.FowlkesMallows,
}


@pytest.mark.parametrize(
    "case", [case for case in KNOWN if case["metric"] in CLASSES], ids=lambda case: case["id"]
)
def test_known_case(case):
    options = dict(case["kwargs"])
    if "cells" in case:
        y_true, y_pred, _ = columns([cell for cell in case["cells"] for _ in range(cell[2])])
    else:
        y_true, y_pred = case["y_true"], case["y_pred"]
    expected = pytest.approx(case["expected"], abs=case.get("tolerance", 1e-14))
    assert getattr(batch, case["metric"])(y_true, y_pred, **options) == expected

    weights = options.pop("sample_weight", [1] * len(y_true))
    metric = CLASSES[case["metric"]](**options)
    for sample in zip(y_true, y_pred, weights, strict=True):
        metric.update(*sample)
    for action in (metric.update, metric.revert):
        for sample in case.get("then_add_and_revert", []):
            action(*sample)
    assert metric.get() == expected


def from_matrix(rows):
    return [(i, j, n) for i, row in enumerate(rows) for j, n in enumerate(row)]


def from_labels(y_true, y_pred):
    return [(true, pred, 1) for true, pred in zip(y_true, y_pred, strict=True)]


WORKED = {
    "six points": (
        from_labels("001122", "000112"),
        {},
        {
            "homogeneity": 0.5,
            "completeness": 0.5431123473589,
            "v_measure": 0.5206652463985,
            "q0": 1.4147989528158,
            "q2": 0.6332205242526,
        },
        1e-13,
    ),
    "more classes than clusters": (
        from_labels("112233", "111222"),
        {},
        {"q0": 1.4040425326262, "q2": 0.6380716493954},
        1e-13,
    ),
    "Cover and Thomas 2.2.1": (
        from_matrix([[4, 2, 1, 1], [2, 4, 1, 1], [2, 2, 2, 2], [8, 0, 0, 0]]),
        {"base": 2},
        {
            "entropy_pred": 7 / 4,
            "entropy_true": 2,
            "joint_entropy": 27 / 8,
            "entropy_true_given_pred": 13 / 8,
            "entropy_pred_given_true": 11 / 8,
            "mutual_info": 3 / 8,
        },
        1e-14,
    ),
    "Manning, Raghavan and Schütze": (
        from_matrix([[5, 1, 2], [1, 4, 0], [0, 1, 3]]),
        {},
        {"purity": 0.705882, "nmi": 0.364562, "rand": 0.676471, "ami": 0.260181},
        5e-7,
    ),
}


@pytest.mark.parametrize(("stream", "options", "values", "tolerance"), WORKED.values(), ids=WORKED)
def test_worked_values(stream, options, values, tolerance):
    expected = pytest.approx(values, abs=tolerance)
    y_true, y_pred, w = columns(stream)
    assert table_of(stream).scores(values, **options) == expected
    assert batch.scores(y_true, y_pred, values, sample_weight=w, **options) == expected


ONES = {"nmi", "ami", "homogeneity", "completeness", "v_measure", "aci", "q2", "rand", "ari"}


@pytest.mark.parametrize("labels", [[], ["only"]])
def test_conventions_below_two_samples(labels):
    table = table_of(from_labels(labels, labels))
    expected = {name: float(name in ONES | {"purity"}) for name in table.scores()}
    assert len(expected) == 21
    assert table.scores() == batch.scores(labels, labels) == expected


@pytest.mark.parametrize("method", ["min", "geometric", "arithmetic", "max"])
@pytest.mark.parametrize("other", [[0] * 6, list(range(6))], ids=["one group", "singletons"])
def test_ami_is_zero_where_every_permutation_scores_alike(method, other):
    for pair in [("aabbcc", other), (other, "aabbcc")]:
        assert table_of(from_labels(*pair)).score("ami", average_method=method) == 0
        assert batch.adjusted_mutual_info_score(*map(list, pair), average_method=method) == 0


@pytest.mark.parametrize("name", CLASSES)
@pytest.mark.parametrize(("count", "k"), [(40, 3), (500, 40), (20_000, 5)])
def test_against_scikit_learn(name, count, k):
    y_true, y_pred = agreeing(count, k)
    settings = [{}]
    if "ed_mutual" in name:
        settings = [{"average_method": method} for method in ("min", "geometric", "max")]
    if name == "v_measure_score":
        settings = [{"beta": 0.25}, {"beta": 3.0}]
    for options in settings:
        expected = getattr(sklearn.metrics, name)(y_true, y_pred // 2, **options)
        metric = CLASSES[name](**options)
        metric.update_many(y_true, y_pred // 2)
        value = getattr(batch, name)(labels_true=y_true, labels_pred=y_pred // 2, **options)
        assert type(value) is float
        assert [value, metric.get()] == pytest.approx([expected] * 2, abs=1e-9)


def test_other_scikit_learn_forms():
    y_true, y_pred = agreeing(300, 4)
    for name in ("pair_confusion_matrix", "homogeneity_completeness_v_measure"):
        function = getattr(sklearn.metrics.cluster, name)
        np.testing.assert_allclose(getattr(batch, name)(y_true, y_pred), function(y_true, y_pred))
    matrix = sklearn.metrics.cluster.contingency_matrix(y_true, y_pred)
    expected = pytest.approx(sklearn.metrics.mutual_info_score(y_true, y_pred))
    for form in (matrix, scipy.sparse.csr_matrix(matrix), np.pad(matrix, 1)):
        assert batch.mutual_info_score(None, None, contingency=form) == expected
    with pytest.raises(ValueError, match="negative"):
        batch.mutual_info_score(None, None, contingency=-matrix)


def test_pair_counts_beyond_int64():
    pairs = batch.pair_confusion_matrix([0, 1], [0, 1], sample_weight=[10**12, 10**12])
    assert pairs.tolist() == [[2 * 10**24, 0], [0, 2 * 10**12 * (10**12 - 1)]]


def test_five_bit_word():
    counts = ii.Counts()
    counts.update_many(range(32))
    assert counts.score("entropy", base=2) == pytest.approx(5, abs=1e-15)
