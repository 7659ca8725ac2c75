import copy
import math
import pickle
from collections import Counter
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import incremental_info as ii
from tests.helpers import exact
from tests.helpers.strategies import assert_same_scores, columns, labels, table_of
from tests.helpers.streams import agreeing

TEN_SECONDS = timedelta(seconds=10)
WINDOWS = [None, ii.Sliding(1), ii.Sliding(6), ii.Sliding(TEN_SECONDS)]
WINDOWS += [ii.Fading(0.7), ii.Fading(TEN_SECONDS)]
times = st.integers(0, 60)
samples = st.tuples(labels, labels, st.sampled_from([1, 1, 1, 2, 0, 0.25]), times)


class Model:
    """A plain list of samples."""

    def __init__(self, window):
        self.window, self.samples, self.clock, self.late = window, [], -math.inf, 0

    def update(self, *sample):
        if self.window == ii.Sliding(TEN_SECONDS) and sample[3] <= self.clock - 10:
            self.late += 1
        self.samples.append(sample)
        self.clock = max(self.clock, sample[3])

    def share(self, age, seconds):
        match self.window:
            case ii.Sliding(timedelta()):
                return seconds < 10
            case ii.Sliding(size):
                return age < size
            case ii.Fading(timedelta()):
                return 2 ** (-seconds / 10)
            case ii.Fading(half_life):
                return 2 ** (-age / half_life)
        return 1

    def stream(self):
        newest_first = enumerate(reversed(self.samples))
        return [(a, b, w * self.share(age, self.clock - t)) for age, (a, b, w, t) in newest_first]


class TableAgainstList(RuleBasedStateMachine):
    @initialize(window=st.sampled_from(WINDOWS))
    def start(self, window):
        self.table, self.model = ii.Contingency(window), Model(window)

    @rule(sample=samples)
    def update(self, sample):
        self.table.update(*sample)
        self.model.update(*sample)

    @rule(stream=st.lists(samples, max_size=12), traced=st.booleans())
    def update_many(self, stream, traced):
        y_true, y_pred, w, t = columns(stream, 4)
        if traced:
            self.table.trace(y_true, y_pred, ["purity"], w=w, t=t)
        else:
            self.table.update_many(y_true, y_pred, w, t)
        for sample in stream:
            self.model.update(*sample)

    @rule(t=times)
    def advance(self, t):
        self.table.advance(t)
        self.model.clock = max(self.model.clock, t)

    @precondition(lambda self: self.table.window is None or self.table._timed)
    @rule(stream=st.lists(samples, max_size=8), reverse=st.booleans())
    def merge(self, stream, reverse):
        other, model = table_of(stream, self.table.window), Model(self.table.window)
        for sample in stream:
            model.update(*sample)
        self.table = other + self.table if reverse else self.table + other
        self.model.samples += stream
        self.model.clock = max(self.model.clock, model.clock)
        self.model.late += model.late

    @rule(way=st.sampled_from(["bytes", "pickle", "deepcopy"]))
    def reload(self, way):
        before = self.table
        self.table = {
            "bytes": lambda: ii.Contingency.from_bytes(before.to_bytes()),
            "pickle": lambda: pickle.loads(pickle.dumps(before)),
            "deepcopy": lambda: copy.deepcopy(before),
        }[way]()
        assert_same_scores(self.table, before)

    @invariant()
    def agrees(self):
        assert self.table.late == self.model.late
        if not isinstance(self.table.window, ii.Fading):
            fresh = table_of(self.model.stream())
            assert self.table.cells() == self.table.snapshot().cells() == fresh.cells()
            assert_same_scores(self.table, fresh)
            return
        expected = Counter()
        for true, pred, w in self.model.stream():
            expected[true, pred] += w
        cells, total = self.table.cells(), expected.total()
        assert self.table.total == pytest.approx(total, rel=1e-13, abs=0)
        for key in {*cells, *expected}:
            assert abs(cells.get(key, 0) - expected[key]) <= 1e-13 * total
        assert abs(self.table.score("joint_entropy") - exact.entropy(expected.values())) <= 1e-13


TestTableAgainstList = TableAgainstList.TestCase
TestTableAgainstList.settings = settings(max_examples=3 * settings().max_examples)


@given(st.sampled_from(WINDOWS), st.lists(samples, max_size=60))
def test_counts_is_one_side_of_a_contingency(window, stream):
    counts, table = ii.Counts(window), table_of(stream, window)
    for label, _, w, t in stream:
        counts.update(label, w, t)
    counts = ii.Counts.from_bytes(counts.to_bytes())
    assert counts.score("entropy") == pytest.approx(table.score("entropy_true"), abs=1e-13)
    assert (counts.total, counts.late) == pytest.approx((table.total, table.late))


NOON = datetime(2024, 3, 1, 12, 0, 0, 250_000)
SPELLINGS = [
    NOON,
    NOON.replace(tzinfo=UTC),
    NOON.replace(hour=14, tzinfo=timezone(timedelta(hours=2))),
    pd.Timestamp(NOON, tz="UTC").tz_convert("Asia/Tokyo"),
    np.datetime64(NOON, "ms"),
    np.datetime64(NOON, "ns"),
    1709294400.25,
    np.float64(1709294400.25),
]


@pytest.mark.parametrize("t", SPELLINGS, ids=repr)
@pytest.mark.parametrize("holder", [None, list, np.array, pd.Series, pl.Series])
def test_every_spelling_of_a_time(t, holder):
    counts = ii.Counts(ii.Sliding(TEN_SECONDS))
    if holder is None:
        counts.update("a", t=t)
    else:
        counts.update_many(["a"], t=holder(np.array([t]) if type(t) is np.datetime64 else [t]))
    counts.advance(NOON + TEN_SECONDS - timedelta(microseconds=1))
    assert counts.total == 1
    counts.advance(NOON + TEN_SECONDS)
    assert counts.total == 0


@pytest.mark.parametrize("window", [ii.Sliding(TEN_SECONDS), ii.Fading(TEN_SECONDS)])
@pytest.mark.parametrize(
    ("t", "message"),
    [
        (None, "needs each sample's time"),
        (math.nan, "NaN"),
        (pd.NaT, "NaT"),
        (np.datetime64("NaT", "s"), "NaT"),
        (1709294400250, "milliseconds"),
        (math.inf, "9999"),
        (10**400, "9999"),
        (np.datetime64(2**60, "s"), "9999"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_times_are_refused(window, t, message):
    counts = ii.Counts(window)
    with pytest.raises(ValueError, match=message):
        counts.update("a", t=t)
    for form in ([0, t], np.array([t, t])):
        with pytest.raises(ValueError, match=message):
            counts.update_many(["a", "b"], t=form)
    assert counts.to_bytes() == ii.Counts(window).to_bytes()


def test_other_tables_ignore_time():
    counts = ii.Counts(ii.Sliding(3))
    counts.update("a", t="whenever")
    counts.advance(1e9)
    assert counts.total == 1


@pytest.mark.parametrize("idle", [1e3, 1e5, 1e11])
def test_a_fading_table_survives_any_idle_time(idle):
    table = ii.Contingency(ii.Fading(TEN_SECONDS))
    table.update_many(*agreeing(200, 4), t=np.arange(200.0))
    before = table.scores()
    table.advance(idle)
    assert table.scores() == before
    assert table.total < 1e-22
    table.update_many(["a", "b"], ["a", "b"], t=idle)
    assert table.cells() == pytest.approx({("a", "a"): 1, ("b", "b"): 1})


@pytest.mark.parametrize("half_life", [1e-9, 0.3, 50, 1e7, 1e300])
@pytest.mark.parametrize("w", [1e-15, 1.0, 1e9])
def test_fading_is_accurate_at_any_scale(half_life, w):
    values = agreeing(5000, 6)[0]
    counts = ii.Counts(ii.Fading(half_life))
    counts.update_many(values, w)
    shares = w * 2.0 ** (-np.arange(5000)[::-1] / half_life)
    expected = [math.fsum(shares[values == label]) for label in range(6)]
    assert abs(counts.score("entropy") - exact.entropy(expected)) <= 1e-13
    assert counts.total == pytest.approx(sum(expected), rel=1e-13, abs=0)


def test_unlike_tables_refuse_to_merge():
    for first, second in [(0, 3), (2, 2), (4, 4), (3, 5), (1, 2)]:
        with pytest.raises(ValueError, match=r"snapshot\(\)"):
            ii.Counts(WINDOWS[first]).merge(ii.Counts(WINDOWS[second]))
    with pytest.raises(TypeError, match="Contingency into a Counts"):
        ii.Counts() + ii.Contingency()


@pytest.mark.parametrize("window", [WINDOWS[0], WINDOWS[3], WINDOWS[5]], ids=repr)
def test_merging_with_itself_doubles_up_to_the_limit(window):
    table = table_of([("a", 0, 2.0**51, 5), ("b", 0, 2.0**50, 5)], window)
    table.merge(table)
    with pytest.raises(ValueError, match="2..53"):  # noqa: RUF043
        table.merge(table)
    assert table.cells() == {("a", 0): 2.0**52, ("b", 0): 2.0**51}


@pytest.mark.parametrize("length", [0, -1, timedelta(0), timedelta.max, np.timedelta64("NaT", "s")])
def test_impossible_windows(length):
    for kind in (ii.Sliding, ii.Fading):
        with pytest.raises(ValueError, match=r"window|half-life"):
            kind(length)


def test_a_bare_number_is_not_a_window():
    with pytest.raises(TypeError, match="Sliding"):
        ii.Contingency(window=1000)
    assert ii.Sliding(np.timedelta64(10, "s")) == ii.Sliding(pd.Timedelta("10s")) == WINDOWS[3]


@pytest.mark.parametrize("k", [3, 70, 5000])
@pytest.mark.parametrize("window", [None, ii.Sliding(40), ii.Sliding(timedelta(seconds=40))])
@pytest.mark.parametrize("kind", [ii.Contingency, ii.Counts])
def test_a_long_batch_with_a_few_odd_samples_equals_the_loop(kind, window, k):
    random, count = np.random.default_rng(k), 6000
    labels = (np.arange(count) // 300 + random.integers(k, size=(2, count)))[: kind._VARIABLES]
    weights = random.choice([1, 0, 2.5], count, p=[0.98, 0.01, 0.01])
    times = np.arange(count) - random.choice([0, 20, 90], count, p=[0.98, 0.01, 0.01])
    measure = "purity" if kind is ii.Contingency else "entropy"
    bulk, looped, expected = kind(window), kind(window), []
    for seen, sample in enumerate(zip(*labels, weights, times, strict=True), 1):
        looped.update(*sample)
        expected += [looped.score(measure)] * (seen % 100 == 0)
    assert bulk.trace(*labels, [measure], 100, weights, times)[measure].tolist() == expected
    assert (bulk.cells(), bulk.late, repr(bulk)) == (looped.cells(), looped.late, repr(looped))


@pytest.mark.parametrize(
    "length", [300, 30_000, timedelta(seconds=30), timedelta(hours=1)], ids=str
)
@pytest.mark.parametrize("kind", [ii.Sliding, ii.Fading])
@pytest.mark.parametrize("k", [5, 700])
def test_long_batches_equal_the_loop(kind, length, k):
    (true, pred), t = agreeing(90_000, k), np.arange(90_000) // 3 / 4
    pred += np.arange(90_000) // 20_000  # Labels come and go.
    t[80_000] -= 1000
    table, looped = ii.Contingency(kind(length)), ii.Contingency(kind(length))
    for part in (slice(40_000), slice(40_000, 75_000), slice(75_000, None)):
        table.update_many(true[part], pred[part], t=t[part])
        for row in zip(
            true[part].tolist(), pred[part].tolist(), [1] * 40_000, t[part].tolist(), strict=False
        ):
            looped.update(*row)
        names, slack = ["nmi", "joint_entropy", "purity"], 1e-12 * (kind is ii.Fading)
        found, expected = (
            {**x.scores(names), "total": x.total, "late": x.late} for x in (table, looped)
        )
        assert found == pytest.approx(expected, rel=slack, abs=slack)
        assert kind is ii.Fading or (table.cells(), repr(table)) == (looped.cells(), repr(looped))


@pytest.mark.parametrize("window", [None, ii.Sliding(700)], ids=str)
def test_a_sparse_trace_equals_the_loop_for_every_measure(window):
    y_true, y_pred = agreeing(4000, 9)
    curves = ii.Contingency(window).trace(
        y_true, y_pred, list(table_of([(0, 0, 1)]).scores()), every=400
    )
    table = ii.Contingency(window)
    for row, pair in enumerate(zip(y_true, y_pred, strict=True), 1):
        table.update(*pair)
        if row % 400 == 0:
            assert table.scores() == {name: curve[row // 400 - 1] for name, curve in curves.items()}
