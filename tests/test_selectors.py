import copy
import pickle
import tracemalloc
from datetime import timedelta
from decimal import Decimal
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import checks, datasets, evaluate, naive_bayes
from river.metrics import Accuracy
from sklearn.datasets import load_digits
from sklearn.feature_selection import mutual_info_classif

import incremental_info as ii
from incremental_info import batch
from incremental_info.feature_selection import EntropySelector, MutualInfoSelector

PIXELS, DIGITS = load_digits(return_X_y=True)
METHODS = [(EntropySelector, m) for m in ("top", "greedy", "medoids")] + [
    (MutualInfoSelector, m) for m in ("top", "jmi", "mrmr")
]


def learned(selector, X, y=None, **options):
    selector.learn_many(X, y, **options)
    return selector


def test_worked_orders_on_digits():
    assert learned(MutualInfoSelector(8), PIXELS, DIGITS).selected == [
        21,
        61,
        26,
        43,
        34,
        27,
        13,
        20,
    ]
    assert learned(EntropySelector(8), PIXELS).selected == [51, 52, 29, 12, 50, 19, 45, 27]


def test_information_equals_scikit_learns():
    scores = learned(MutualInfoSelector(64, method="top"), PIXELS, DIGITS).scores
    expected = mutual_info_classif(PIXELS.astype(int), DIGITS, discrete_features=True)
    assert scores == pytest.approx(dict(enumerate(expected)), abs=1e-12)


@pytest.mark.parametrize(("kind", "method"), METHODS)
def test_only_top_takes_a_duplicate(kind, method):
    frame = pd.DataFrame(PIXELS[:, 16:32]).rename(columns=str)
    best = learned(kind(1, method=method), frame, DIGITS).selected[0]
    selected = learned(kind(3, method=method), frame.assign(twin=frame[best]), DIGITS).selected
    assert selected[0] == best
    assert ("twin" in selected) == (method == "top")


def test_the_summed_conditional_gain_picks_as_jmi_does():
    X, chosen = PIXELS[:, 16:40], [5]

    def gain(j):
        return sum(batch.conditional_mutual_info(X[:, j], DIGITS, X[:, i]) for i in chosen)

    while len(chosen) < 6:
        chosen.append(max(set(range(24)) - set(chosen), key=gain))
    assert learned(MutualInfoSelector(6), X, DIGITS).selected == chosen


def test_medoids_take_one_feature_from_each_family():
    random = np.random.default_rng(0)
    columns = {}
    for family, k in zip("abc", (16, 3, 2), strict=True):
        source = random.integers(k, size=3000)
        for n in range(3):
            columns[f"{family}{n}"] = np.where(random.random(3000) < 0.05, 0, source)
    selected = learned(EntropySelector(3, method="medoids"), pd.DataFrame(columns)).selected
    assert [name[0] for name in selected] == ["a", "b", "c"]


values = st.sampled_from([0, 1, 1.0, "1", 2.5, None, float("nan"), (1, 2)])
rows = st.tuples(
    st.dictionaries(st.sampled_from("abcde"), values),
    st.integers(0, 2),
    st.sampled_from([1, 2.5, 0]),
)
WINDOWS = [None, ii.Sliding(4), ii.Sliding(timedelta(seconds=4)), ii.Fading(0.5)]


def by_definition(kind, method, stream, weights, chosen, name):
    def entropy(*names, target=False):
        columns = [[x.get(n) for x, *_ in stream] for n in names]
        return batch.entropy(*columns, [y * target for _, y, _ in stream], sample_weight=weights)

    def worth(*names):
        if kind is EntropySelector:
            return entropy(*names)
        return entropy(*names) + entropy(target=True) - entropy(*names, target=True)

    if method == "top" or not chosen:
        return worth(name)
    if method == "mrmr":
        shared = [entropy(name) + entropy(n) - entropy(name, n) for n in chosen]
        return worth(name) - np.mean(shared)
    return sum(worth(name, other) for other in chosen)


@given(st.sampled_from(METHODS), st.lists(rows, max_size=30), st.sampled_from(WINDOWS), st.data())
def test_scores_follow_their_definitions_as_features_come_and_go(choice, stream, window, data):
    kind, method = choice
    selector = kind(3, method=method, window=window)
    reload_at = data.draw(st.integers(0, 30))
    for time, (x, y, w) in enumerate(stream):
        selector.learn_one(x, y, w=w, t=time)
        if time == reload_at:
            selector = pickle.loads(pickle.dumps(selector))
    age = np.arange(len(stream))[::-1]
    kept = 1 if window is None else 0.25**age if isinstance(window, ii.Fading) else age < 4
    weights = kept * np.array([w for *_, w in stream], float)
    if isinstance(window, ii.Fading) and weights.any():
        weights /= weights.max()
    chosen = []
    for name, score in selector.scores.items():
        expected = by_definition(kind, method, stream, weights, chosen, name)
        assert score == pytest.approx(expected, abs=1e-11)
        chosen.append(name)
    present = {
        name
        for (x, *_), w in zip(stream, weights, strict=True)
        for name, value in x.items()
        if w and value is not None and value == value
    }
    assert len(chosen) == min(3, len(present))
    if chosen and method != "medoids":
        last = chosen.pop()
        best = max(
            by_definition(kind, method, stream, weights, chosen, n) for n in present - {*chosen}
        )
        assert selector.scores[last] == pytest.approx(best, abs=1e-11)


@pytest.mark.parametrize("window", [None, ii.Sliding(150), ii.Fading(20)])
@pytest.mark.parametrize(("count", "method"), [(120, "jmi"), (700, "jmi"), (700, "top")])
def test_batches_of_any_library_equal_the_loop(count, method, window):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(size=count), "n": random.integers(9, size=count)})
    frame["word"] = random.choice(["a", "b"], count)
    frame.loc[::11, "x"] = np.nan
    y = frame.x.fillna(0) + frame.n
    looped = MutualInfoSelector(2, method=method, n_bins=4, window=window)
    for x, target in zip(frame.to_dict("records"), y, strict=True):
        looped.learn_one(x, target)
    for X in (frame, pl.from_pandas(frame), pl.from_pandas(frame).to_arrow()):
        selector = copy.deepcopy(learned(looped.clone(), X[:70], y[:70]))
        assert learned(selector, X[70:], y[70:]).scores == looped.scores
        kept = selector.transform_many(X)
        assert (type(kept), kept.shape) == (type(X), (count, 2))
    assert looped.selected == ["n", "x"]
    assert looped.clone(include_attributes=True).scores == looped.scores


@pytest.mark.parametrize("window", [ii.Sliding(500), ii.Fading(100)])
def test_a_window_follows_a_planted_change_to_a_late_feature(window):
    selector = MutualInfoSelector(1, n_bins=5, window=window)
    for row, (a, b, c) in enumerate(np.random.default_rng(0).normal(size=(4000, 3))):
        x = {"a": a, "b": b} | ({"late": c} if row > 1000 else {})
        kept = selector.transform_one(x)
        selector.learn_one(x, (a if row < 2000 else c) > 0)
        if row in (1999, 3999):
            assert list(kept) == ["a" if row < 2000 else "late"]


@pytest.mark.filterwarnings("ignore:the (feature|target)")
@pytest.mark.parametrize("n_bins", [None, 4])
@pytest.mark.parametrize(("kind", "method"), METHODS)
@pytest.mark.slow
def test_rivers_estimator_checks(kind, method, n_bins):
    selector = kind(2, method=method, n_bins=n_bins)
    checks.check_estimator(selector)
    assert not selector._unit_test_skips()


def test_in_a_pipeline():
    model = MutualInfoSelector(3, n_bins=3) | naive_bayes.GaussianNB()
    assert evaluate.progressive_val_score(datasets.Phishing(), model, Accuracy()).get() > 0.8
    assert len(model[0].selected) == 3


def test_an_id_is_named_passed_over_and_bounded():
    selector = MutualInfoSelector(2)

    def feed(start):
        numbers = np.arange(start, start + 20_000)
        selector.learn_many({"id": numbers, "parity": numbers % 2}, numbers % 4)

    with pytest.warns(UserWarning, match="'id' has had a new value"):
        feed(0)
    size = len(pickle.dumps(selector))
    feed(20_000)
    assert len(pickle.dumps(selector)) < 1.01 * size
    assert selector.selected == ["parity"]


def test_a_feature_is_left_out_only_while_it_holds_dates():
    selector = MutualInfoSelector(1, method="top", window=ii.Sliding(40))

    def chosen_after(values):
        for row in range(40):
            selector.learn_one({"changing": values[row % 2], "weak": row % 4 == 0}, row % 2)
        return selector.selected

    assert chosen_after(["red", "blue"]) == ["changing"]
    with pytest.warns(UserWarning, match="'changing' is left out, as it holds dates"):
        assert chosen_after(["2024-03-01", "2024-03-02"]) == ["weak"]
    assert chosen_after([7, 8]) == ["changing"]


@pytest.mark.parametrize("method", ["top", "jmi"])
@pytest.mark.parametrize("window", [ii.Sliding(10), ii.Fading(1)])
def test_vanished_features_are_freed(method, window):
    selector, sizes = MutualInfoSelector(2, method=method, window=window), []
    tracemalloc.start()
    for row in range(4001):
        selector.learn_one({f"f{row // 3}": row % 2, "steady": row % 3}, row % 2)
        if row % 2000 == 0:
            sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[2] < 1.2 * sizes[1] + 50_000


@pytest.mark.parametrize("n_bins", [None, 3])
def test_a_refused_call_changes_nothing(n_bins):
    selector = learned(MutualInfoSelector(2, n_bins=n_bins), PIXELS[:50, 20:24], DIGITS[:50])
    untouched = copy.deepcopy(selector)
    for call, message in [
        (lambda: selector.learn_one(dict.fromkeys(range(257), 1), 0), "'top'"),
        (lambda: selector.learn_many(np.ones((2, 300)), [0, 1]), "'top'"),
        (lambda: selector.learn_one({0: 99, 1: []}, 0), "unhashable"),
        (lambda: selector.learn_many([[1, 2], [3, {}]], [0, 1]), "unhashable"),
        (lambda: selector.learn_many([[1, 2]], [0, 1]), "length"),
        (lambda: selector.learn_one({0: 1}, 0, w=-1), "weight"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()
    more = PIXELS[50:, 20:24], DIGITS[50:]
    assert learned(selector, *more).scores == learned(untouched, *more).scores


def test_best_subset_is_the_yardstick():
    X = PIXELS[:, 18:26].astype(int)

    def information(names):
        return batch.mutual_info_score(list(map(tuple, X[:, list(names)])), DIGITS)

    best = batch.best_subset(X, 2, DIGITS)
    assert tuple(best) == max(combinations(range(8), 2), key=information)
    assert information(learned(MutualInfoSelector(2), X, DIGITS).selected) <= information(best)
    assert batch.best_subset({"b": [0, 1, 2, 3], "a": [0, 0, 1, 1]}, 1) == ["b"]
    with pytest.raises(ValueError, match="100,000"):
        batch.best_subset(PIXELS, 8)


NOISE = np.random.default_rng(0).normal(size=5000)


def test_bins_come_from_enough_values_that_count():
    sparse = np.concatenate([np.full(199, np.nan), [5.0], NOISE[200:]])
    assert learned(MutualInfoSelector(1, n_bins=8), {"x": sparse}, NOISE > 0).scores["x"] > 0.5
    selector = learned(MutualInfoSelector(1, n_bins=8), {"x": NOISE + 99}, NOISE > 0, w=0)
    for _ in range(200):
        with pytest.raises(TypeError):
            selector.learn_one({"x": 99.0, "bad": []}, True)
    assert learned(selector, {"x": NOISE}, NOISE > 0).scores["x"] > 0.5


def test_extremes_during_the_warm_up():
    selector = MutualInfoSelector(1, n_bins=4)
    with pytest.raises(ValueError, match="total weight"):
        selector.learn_one({"x": 1.0}, 1, 2.0**53)
    sentinels = np.where(NOISE > 0, np.finfo(float).max, NOISE)
    assert learned(selector, {"x": sentinels}, NOISE > 0).scores["x"] > 0.6


def test_the_bins_of_vanished_features_are_freed():
    selector = EntropySelector(1, method="top", n_bins=4, window=ii.Sliding(10))
    for row in range(20_000):
        selector.learn_one({f"word {row}": 0.5})
    assert len(pickle.dumps(selector)) < 60_000


@pytest.mark.filterwarnings("error")
def test_a_burst_of_new_values_does_not_make_an_id():
    rows = np.arange(10_100)
    columns = {"good": np.where(rows < 10_000, rows % 4, rows), "noise": rows % 7}
    assert learned(MutualInfoSelector(1, method="top"), columns, rows % 4).selected == ["good"]


def test_transform_one_keeps_up_with_a_short_window_by_time():
    selector = MutualInfoSelector(1, window=ii.Sliding(timedelta(seconds=20)))
    for row, (a, b) in enumerate((NOISE[:4100] > 0).reshape(-1, 2).tolist()):
        kept = selector.transform_one({"a": a, "b": b})
        selector.learn_one({"a": a, "b": b}, a if row < 2025 else b, t=row)
    assert list(kept) == ["b"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("count", [150, 600], ids=["in the warm-up", "after it"])
def test_decimals_are_binned_as_floats_are(count):
    prices = [Decimal(f"{value:.4f}") for value in NOISE[:count]]
    floats = np.array(prices, float)
    expected = learned(MutualInfoSelector(1, n_bins=4), {"x": floats}, floats).scores
    assert expected["x"] == pytest.approx(np.log(4), abs=0.05)
    frame = pl.DataFrame({"x": prices})
    assert learned(MutualInfoSelector(1, n_bins=4), frame, frame["x"]).scores == expected
    one_by_one = MutualInfoSelector(1, n_bins=4)
    for price in prices:
        one_by_one.learn_one({"x": price}, price)
    in_parts = learned(MutualInfoSelector(1, n_bins=4), {"x": floats[:99]}, floats[:99])
    assert one_by_one.scores == learned(in_parts, {"x": floats[99:]}, floats[99:]).scores


@pytest.mark.parametrize("n_bins", [None, 4])
def test_late_rows_are_counted(n_bins):
    selector = MutualInfoSelector(1, window=ii.Sliding(timedelta(seconds=5)), n_bins=n_bins)
    assert learned(selector, {"a": [1, 2, 3]}, [1, 2, 3], t=[100, 1, 99]).late == 1
