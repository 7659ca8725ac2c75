"""The measures of entity resolution and log parsing, against their definitions on rows."""

import tracemalloc
from fractions import Fraction
from itertools import combinations

import bcubed
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import pair_confusion_matrix

import incremental_info as ii
from incremental_info import batch, metrics
from incremental_info.monitor import Monitor
from tests.helpers.running import readings, write_csv
from tests.helpers.strategies import any_stream, columns, streams, table_of

OF_PAIRS = ["pair_precision", "pair_recall", "pair_f1"]
OF_ROWS = ["bcubed_precision", "bcubed_recall", "bcubed_f1", "grouping_accuracy"]
ALL = OF_PAIRS + OF_ROWS


def harmonic_mean(a, b):
    return 2 * a * b / (a + b) if a + b else 0


def scores_of_rows(stream):
    rows = [(true, pred, Fraction(w)) for true, pred, w in stream if w]
    if not rows:
        return dict.fromkeys(OF_ROWS, 1)
    precision = recall = exact = 0
    for true, pred, w in rows:
        in_class = sum(x[2] for x in rows if x[0] == true)
        in_cluster = sum(x[2] for x in rows if x[1] == pred)
        in_both = sum(x[2] for x in rows if x[:2] == (true, pred))
        share = w / sum(x[2] for x in rows)
        precision += share * in_both / in_cluster
        recall += share * in_both / in_class
        exact += share * (in_both == in_class == in_cluster)
    values = precision, recall, harmonic_mean(precision, recall), exact
    return dict(zip(OF_ROWS, map(float, values), strict=True))


def scores_of_pairs(stream):
    rows = [(true, pred) for true, pred, w in stream for _ in range(w)]
    linked = [a[0] == b[0] for a, b in combinations(rows, 2) if a[1] == b[1]]
    found = [a[1] == b[1] for a, b in combinations(rows, 2) if a[0] == b[0]]
    precision, recall = (np.mean(x) if x else 1 for x in (linked, found))
    return dict(zip(OF_PAIRS, (precision, recall, harmonic_mean(precision, recall)), strict=True))


@given(streams(max_size=15))
def test_the_pairwise_measures_count_pairs_of_rows(stream):
    true, pred, w = columns(stream)
    expected = pytest.approx(scores_of_pairs(stream))
    assert table_of(stream).scores(OF_PAIRS) == expected
    assert batch.scores(true, pred, OF_PAIRS, sample_weight=w) == expected


@given(any_stream, st.integers(1, 12))
def test_a_sliding_window_equals_the_definition_and_a_fresh_table(stream, size):
    table = ii.Contingency(ii.Sliding(size))
    for seen, sample in enumerate(stream, 1):
        table.update(*sample)
        held = stream[max(0, seen - size) : seen]
        true, pred, w = columns(held)
        expected = pytest.approx(scores_of_rows(held), abs=1e-9)
        assert table.scores(OF_ROWS) == table_of(held).scores(OF_ROWS) == expected
        assert batch.scores(true, pred, OF_ROWS, sample_weight=w) == expected


@pytest.mark.parametrize("weight", [1e-12, 0.3, 2**32 + 0.5, 2.0**52])
def test_a_weight_of_any_size_leaves_no_residue(weight):
    stream = [(0, 0, 0.7), (0, 1, 0.1), (1, 1, 2.0), (2, 2, 1e-3)]
    table = table_of(stream)
    before = table.scores(OF_ROWS)
    table.update(0, 1, weight)
    assert table.scores(OF_ROWS) == pytest.approx(scores_of_rows([*stream, (0, 1, weight)]))
    table.revert(0, 1, weight)
    assert table.scores(OF_ROWS) == before


def test_fading_equals_the_batch_value_of_the_faded_weights():
    random = np.random.default_rng(0)
    true = random.integers(30, size=20_000)
    pred = np.where((true < 20) | (random.random(20_000) < 0.7), true, 20)
    curves = ii.Contingency(ii.Fading(100)).trace(true, pred, OF_ROWS, every=50)
    weights = 0.5 ** (np.arange(20_000)[::-1] / 100)
    expected = batch.scores(true[-3000:], pred[-3000:], OF_ROWS, sample_weight=weights[-3000:])
    assert {name: x[-1] for name, x in curves.items()} == pytest.approx(expected, abs=1e-7)


def test_they_agree_with_other_libraries():
    random = np.random.default_rng(0)
    true = random.integers(60, size=300)
    pred = np.where(random.random(300) < 0.8, true, random.integers(90, size=300))
    found, wanted = ({n: {x} for n, x in enumerate(each)} for each in (pred, true))
    precision, recall = bcubed.precision(found, wanted), bcubed.recall(found, wanted)
    (_, false_links), (missed_links, links) = pair_confusion_matrix(true, pred)
    for kind, function, value in [
        (metrics.BCubedPrecision, batch.bcubed_precision_score, precision),
        (metrics.BCubedRecall, batch.bcubed_recall_score, recall),
        (metrics.BCubedF1, batch.bcubed_f1_score, bcubed.fscore(precision, recall)),
        (metrics.PairPrecision, batch.pair_precision_score, links / (links + false_links)),
        (metrics.PairRecall, batch.pair_recall_score, links / (links + missed_links)),
    ]:
        (metric := kind()).update_many(true, pred)
        assert (metric.get(), function(true, pred)) == pytest.approx((value, value))


def test_tiny_clusters_that_come_and_go_take_no_more_memory():
    table, sizes = ii.Contingency(ii.Sliding(5000)), []
    tracemalloc.start()
    for start in range(0, 400_000, 20_000):
        rows = np.arange(start, start + 20_000)
        true, pred = rows // 3, rows // 3 + (rows % 30 == 0)
        table.update_many(true, pred)
        assert table.scores(ALL) == pytest.approx(batch.scores(true[-5000:], pred[-5000:], ALL))
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] < 1.2 * sizes[3]


def test_the_monitor_and_the_command_give_them_only_when_named(tmp_path):
    true, pred = np.arange(600) // 3, np.arange(600) // 6
    expected = pytest.approx(batch.scores(true, pred, ALL))
    plain, named = Monitor(), Monitor(measures=ALL, alerts=["pair_precision < 0.5"])
    for monitor in (plain, named):
        monitor.update_many(true, pred)
    assert not set(ALL) & {*plain.snapshot()["scores"], *ii.Contingency().scores()}
    assert named.snapshot()["scores"] == expected
    assert "firing" in [event["kind"] for event in named.events()]
    log = write_csv(tmp_path / "log.csv", ["y", "c"], zip(true, pred, strict=True))
    (found,) = readings("score", log, "--true", "y", "--pred", "c", "--measures", ",".join(ALL))
    assert found["scores"] == expected
