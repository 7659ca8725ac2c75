"""Breakdowns, matchings, noise, and the two measures that are read from the cells."""

import math

import clustering_mi
import numpy as np
import pytest
from hypothesis import given
from scipy.optimize import linear_sum_assignment

import incremental_info as ii
from incremental_info import batch, metrics
from tests.helpers.strategies import any_stream, assert_same_scores, columns, streams, table_of
from tests.helpers.streams import agreeing


@given(any_stream)
@pytest.mark.parametrize("side", ["true", "pred"])
@pytest.mark.parametrize("window", [None, ii.Sliding(7), ii.Fading(5)])
def test_the_parts_add_up(side, window, stream):
    table = table_of(stream, window)
    entries, scores = table.breakdown(side), table.scores()
    sums = [sum(each[key] for each in entries) for key in ("split", "mixed", "weight")]
    expected = scores["entropy_pred_given_true"], scores["entropy_true_given_pred"], table.total
    assert sums == pytest.approx(expected, abs=1e-6)


def test_the_scattered_class_comes_first_and_tiny_ones_last():
    cells = [("big", 0, 900), ("scattered", 1, 30), ("scattered", 2, 20), ("tiny", 0, 3)]
    scattered, big, tiny = table_of(cells).breakdown()
    assert scattered == {
        "label": "scattered",
        "weight": 50,
        "partner": 1,
        "overlap": 0.6,
        "split": pytest.approx((30 * math.log(5 / 3) + 20 * math.log(5 / 2)) / 953),
        "mixed": 0,
    }
    assert (big["label"], tiny["label"]) == ("big", "tiny")
    with pytest.raises(ValueError, match="true, pred"):
        table_of(cells).breakdown("class")


@given(streams())
def test_ties_do_not_depend_on_the_order_of_the_rows(stream):
    forward, backward = table_of(stream), table_of(stream[::-1])
    assert forward.breakdown() == backward.breakdown()
    assert forward.matching() == backward.matching()


@pytest.mark.parametrize(("classes", "clusters"), [(3, 8), (8, 3), (40, 40), (700, 900)])
@pytest.mark.parametrize("weighted", [False, True])
def test_matching_is_as_good_as_scipys_dense_one(classes, clusters, weighted):
    random = np.random.default_rng(0)
    true, pred = (random.integers(k, size=5000) for k in (classes, clusters))
    pred[true < classes // 4] = true[true < classes // 4]
    w = random.random(5000) if weighted else np.ones(5000)
    grid = np.zeros((classes, clusters))
    np.add.at(grid, (true, pred), w)
    best = grid[linear_sum_assignment(grid, maximize=True)].sum()
    table = table_of(zip(true, pred, w, strict=True))
    matching = table.matching()
    assert len(set(matching.values())) == len(matching)
    assert grid[list(matching.values()), list(matching)].sum() == pytest.approx(best)
    found = (
        table.score("matched_accuracy"),
        batch.matched_accuracy_score(true, pred, sample_weight=w),
    )
    assert found == pytest.approx((best / w.sum(),) * 2, abs=1e-12)


@pytest.mark.parametrize("clusters", [1, 2, 7, 50])
@pytest.mark.parametrize("rows", [60, 2000])
def test_reduced_nmi_agrees_with_its_authors(rows, clusters):
    true, pred = agreeing(rows, 7)
    pred = (pred * 8 + np.arange(rows) % 8) * clusters // 56
    expected = clustering_mi.normalized_mutual_information(pred.tolist(), true.tolist())
    (metric := metrics.ReducedNMI()).update_many(true, pred)
    assert (metric.get(), batch.reduced_nmi_score(true, pred)) == pytest.approx(
        (expected,) * 2, abs=1e-7
    )


@given(streams())
def test_the_measures_from_cells_equal_batch_and_are_given_only_when_named(stream):
    names, (true, pred, w) = ["matched_accuracy", "reduced_nmi"], columns(stream)
    found = table_of(stream).scores(names)
    assert found == pytest.approx(batch.scores(true, pred, names, sample_weight=w), abs=1e-5)
    assert found == table_of(stream[::-1]).scores(names)
    assert len(table_of(stream).scores()) == len(batch.scores(true, pred)) == 21


@given(any_stream)
def test_without_equals_never_having_had_those_rows(stream):
    table = table_of(stream, ii.Sliding(20))
    kept = [x for x in stream[-20:] if x[0] not in ("a", None) and x[1] != -1]
    less = table.without(true=["a", math.nan], pred=np.array([-1]))
    assert less.cells() == table_of(kept).cells()
    assert_same_scores(less, table_of(kept))
    assert table.without(pred="a").cells() == table.without(pred=["a"]).cells()
