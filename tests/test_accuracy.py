"""Against 50-digit arithmetic."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_mutual_info_score

import incremental_info as ii
from incremental_info import batch
from tests.helpers import exact
from tests.helpers.strategies import columns, table_of
from tests.helpers.streams import agreeing

counts = st.integers(2, 20) | st.integers(2, 10**6) | st.integers(10**11, 10**12)


def both_ways(cells, names):
    stream = [(*key, n) for key, n in cells.items()]
    y_true, y_pred, w = columns(stream)
    return table_of(stream).scores(names), batch.scores(y_true, y_pred, names, sample_weight=w)


@given(
    st.dictionaries(st.tuples(st.integers(0, 19), st.integers(0, 4)), counts, max_size=25),
    counts,
    counts,
)
def test_counts_up_to_a_trillion(cells, first, second):
    cells |= {(0, 0): first, (1, 1): second}
    expected = exact.scores(cells)
    for values in both_ways(cells, list(expected)):
        for name, (value, denominator) in expected.items():
            assert abs(values[name] - value) <= 1e-13 / denominator, name


@given(st.lists(st.floats(1e-12, 1e9), min_size=1, max_size=30))
def test_fractional_weights(weights):
    counts = ii.Counts()
    counts.update_many(range(len(weights) + 1), [1.0, *weights])
    assert abs(counts.score("entropy") - exact.entropy([1.0, *weights])) <= 1e-13


def sampled(count, k):
    table = ii.Contingency()
    table.update_many(*agreeing(count, k))
    return table.cells()


REGIMES = {
    "tiny": sampled(12, 3),
    "mostly singletons": sampled(300, 400),
    "walk": sampled(1000, 10),
    "just below the series": {(0, 0): 50, (0, 1): 29, (1, 0): 29, (1, 1): 50},
    "just in the series": {(0, 0): 50, (0, 1): 30, (1, 0): 30, (1, 1): 50},
    "series": sampled(20_000, 4),
    "giants and dwarfs": {(0, 0): 30_000, (1, 1): 20_000, (0, 1): 900, (2, 1): 1, (2, 2): 3},
    "one giant": {(0, 0): 20_000, (0, 1): 700, (1, 0): 50, (1, 1): 300},
}


@pytest.mark.parametrize("cells", REGIMES.values(), ids=REGIMES)
def test_ami_in_every_regime(cells):
    expected = exact.chance_scores(cells)
    for values in both_ways(cells, list(expected)):
        for name, value in expected.items():
            assert abs(values[name] - value) <= 1e-13, name


@pytest.mark.parametrize("rows", [30_000, 100_000, 10**6])
@pytest.mark.parametrize("k", [2, 3, 5, 8])
def test_ami_with_a_rare_label_among_large_ones(rows, k):
    y_true, y_pred = np.random.default_rng(0).integers(k, size=(2, rows))
    y_true[0] = y_pred[1] = k
    table = ii.Contingency()
    table.update_many(y_true, y_pred)
    ami = batch.adjusted_mutual_info_score(y_true, y_pred)
    assert ami == pytest.approx(table.score("ami"), abs=1e-12)
    if rows == 30_000:
        assert ami == pytest.approx(adjusted_mutual_info_score(y_true, y_pred), abs=1e-10)


@given(
    st.dictionaries(
        st.tuples(st.integers(0, 7), st.integers(0, 7)),
        st.integers(1, 3) | st.integers(1, 10**6),
        min_size=1,
    )
)
def test_the_two_walks_agree_on_lopsided_tables(cells):
    streaming, whole = both_ways(cells, ["expected_mutual_info"])
    assert whole == pytest.approx(streaming, abs=1e-13)


def test_expected_information_of_a_trillion_samples():
    # For large cells 2 N I is chi-squared, here with (3 - 1)(2 - 1) degrees of freedom.
    table = table_of([(i, j, (i + j + 1) * 10**11) for i in range(3) for j in range(2)])
    assert table.score("expected_mutual_info") * table.total == pytest.approx(1, rel=1e-10)


@pytest.mark.parametrize(("size", "k"), [(60, 8), (1000, 10), (400, 2)])
def test_ami_does_not_drift_in_a_window(size, k):
    table = ii.Contingency(ii.Sliding(size))
    curve = table.trace(*agreeing(20_000, k), ["ami"])["ami"]
    assert np.isfinite(curve).all()
    assert abs(curve[-1] - exact.chance_scores(table.cells())["ami"]) <= 1e-13


@pytest.mark.parametrize("rows", [150_000, 600_000])
def test_batch_expected_information_by_strides_equals_the_engines_series(rows):
    labels, table = agreeing(rows, 50), ii.Contingency()
    table.update_many(*labels)
    found = batch.scores(*labels, ["expected_mutual_info"])
    assert found == pytest.approx(table.scores(["expected_mutual_info"]), rel=1e-12)
