"""Laws that every registered measure obeys."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

import incremental_info as ii
from incremental_info import batch
from incremental_info._measures.registry import PAIR_MEASURES
from tests.helpers.strategies import (
    any_stream,
    assert_same_scores,
    columns,
    labels,
    streams,
    table_of,
)

moderate_streams = streams() | streams(st.sampled_from([1.0, 0.1, 0.5, 3.75, 0.0]))


@given(
    moderate_streams,
    st.sampled_from(["min", "geometric", "arithmetic", "max"]),
    st.sampled_from([0.5, 1.0, 4.0]),
)
def test_streaming_equals_batch_at_every_prefix(stream, method, beta):
    options = {"average_method": method, "beta": beta, "base": 2}
    table = ii.Contingency()
    for seen, sample in enumerate(stream, 1):
        table.update(*sample)
        y_true, y_pred, w = columns(stream[:seen])
        expected = batch.scores(y_true, y_pred, sample_weight=w, **options)
        assert table.scores(**options) == pytest.approx(expected, abs=1e-11)


@given(any_stream, st.randoms())
def test_order_leaves_the_same_bits(stream, random):
    assert_same_scores(table_of(stream), table_of(random.sample(stream, len(stream))))


@given(any_stream, st.sampled_from([1, 200]))
def test_bulk_leaves_the_same_bits(stream, copies):
    table, looped = ii.Contingency(), table_of(stream * copies)
    table.update_many(*columns(stream * copies))
    assert_same_scores(table, looped)
    assert table.cells() == looped.cells()


@given(any_stream, any_stream, st.randoms())
def test_add_then_revert_leaves_the_same_bits(stream, extra, random):
    table = table_of(stream)
    # Reading at every step keeps the lazily started sums in play.
    for action in (table.update, table.revert):
        for sample in random.sample(extra, len(extra)):
            table.scores()
            action(*sample)
    assert_same_scores(table, table_of(stream))
    assert table.cells() == table_of(stream).cells()


@given(any_stream, any_stream, any_stream)
def test_merging_equals_feeding_in_any_order(first, second, third):
    a, b, c = map(table_of, (first, second, third))
    for merged in ((a + b) + c, a + (c + b), c + ii.Contingency() + a + b):
        assert_same_scores(merged, table_of(first + second + third))
    assert a.cells() == table_of(first).cells()


@given(streams(), st.integers(1, 4))
def test_trace_equals_reading_in_a_loop(stream, every):
    y_true, y_pred, w = columns(stream)
    curves = ii.Contingency().trace(y_true, y_pred, PAIR_MEASURES, every, w)
    reads = [
        table_of(stream[:n]).scores(PAIR_MEASURES) for n in range(every, len(stream) + 1, every)
    ]
    for name, curve in curves.items():
        assert curve.tolist() == pytest.approx([read[name] for read in reads], abs=1e-15)


@given(any_stream)
def test_ranges(stream):
    y_true, y_pred, w = columns(stream)
    for values in (table_of(stream).scores(), batch.scores(y_true, y_pred, sample_weight=w)):
        for name, value in values.items():
            assert math.isfinite(value)
            assert PAIR_MEASURES[name].low <= value <= PAIR_MEASURES[name].high, name


def swapped(stream):
    return [(pred, true, w) for true, pred, w in stream]


@given(moderate_streams)
def test_symmetric_measures_are_symmetric(stream):
    forward, backward = table_of(stream).scores(), table_of(swapped(stream)).scores()
    for name in forward:
        if PAIR_MEASURES[name].symmetric:
            assert forward[name] == pytest.approx(backward[name], abs=1e-12), name


@pytest.mark.parametrize("measure", PAIR_MEASURES.values(), ids=PAIR_MEASURES)
def test_the_registry_tells_the_truth(measure):
    mixed = [(0, 0, 5), (0, 1, 2), (1, 1, 4), (1, 2, 1), (0, 3, 1)]
    value, back = (table_of(s).score(measure.name) for s in (mixed, swapped(mixed)))
    assert (value == pytest.approx(back)) == measure.symmetric
    if measure.bigger_is_better is not None:
        perfect = table_of([(0, 0, 8), (1, 1, 5)]).score(measure.name)
        assert (perfect > value) == measure.bigger_is_better
    fractional = table_of([*mixed, (0, 0, 0.5)])
    is_given = measure.is_default and not measure.needs_whole
    assert (measure.name in fractional.scores()) == is_given
    if measure.needs_whole:
        with pytest.raises(ValueError, match="whole"):
            fractional.score(measure.name)
        with pytest.raises(ValueError, match="whole"):
            batch.scores([0], [0], [measure.name], sample_weight=[0.5])


@given(any_stream)
def test_identical_partitions_score_exactly(stream):
    scores = table_of([(true, ("renamed", true), w) for true, _, w in stream]).scores()
    for name in {"nmi", "ami", "homogeneity", "v_measure", "ari", "q2", "purity"} & set(scores):
        assert scores[name] == 1.0, name
    assert scores["variation_of_info"] == scores["normalized_vi"] == 0.0


@given(moderate_streams)
def test_chain_rule_and_conditioning(stream):
    s = table_of(stream).scores()
    for given_side, other in (("pred", "true"), ("true", "pred")):
        conditional = s[f"entropy_{other}_given_{given_side}"]
        chained = s[f"entropy_{given_side}"] + conditional
        assert chained == pytest.approx(s["joint_entropy"], abs=1e-13)
        assert conditional <= s[f"entropy_{other}"]


@given(st.lists(st.tuples(labels, labels, labels), max_size=30))
@pytest.mark.parametrize("name", ["variation_of_info", "normalized_vi"])
def test_triangle_inequality(name, triples):
    def distance(i, j):
        return table_of([(triple[i], triple[j]) for triple in triples]).score(name)

    assert distance(0, 2) <= distance(0, 1) + distance(1, 2) + 1e-13
