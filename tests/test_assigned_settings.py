"""An assigned setting is obeyed or refused, and no saved state leads the core out of bounds."""

import copy
import inspect
import pickle
from contextlib import nullcontext, suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import incremental_info as ii
from incremental_info import drift, metrics
from incremental_info.feature_selection import MutualInfoSelector
from tests.helpers import kept
from tests.helpers.damage import altered

OTHER_VALUES = {
    "average_method": ["min", "mean"],
    "base": [10, 1],
    "beta": [3, -1],
    "bins": [ii.Bins([1, 2])],
    "fading_factor": [0.5],
    "k": [1, 0],
    "mean_run_length": [1e30, 0],
    "measures": [["purity"], []],
    "method": ["top", "jmi", "mrmr", "greedy", "medoids"],
    "metric": [metrics.Rand()],
    "n_bins": [2, None],
    "size": [3],
    "thin": [5, 0],
    "window": [None, ii.Sliding(3), ii.Fading(2)],
}
CASES = [
    (name, setting)
    for name, (each, _, _) in kept.every_class().items()
    for setting in inspect.signature(type(each).__init__).parameters
    if setting in OTHER_VALUES and hasattr(each, setting)
]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("name", "setting"), CASES)
def test_a_pickle_never_changes_the_answer(name, setting):
    for value in OTHER_VALUES[setting]:
        live, feed, read = kept.every_class()[name]
        for n in range(650, 800):
            if n == 690:
                with suppress(AttributeError, ValueError):
                    setattr(live, setting, value)
                loaded = pickle.loads(pickle.dumps(live))
                assert read(loaded) == read(live)
            for each in [live, loaded] if n >= 690 else [live]:
                # scikit-learn's convention is to refuse a bad setting only when it is used.
                with suppress(ValueError) if name.startswith("sklearn") else nullcontext():
                    feed(each, n)
        assert read(loaded) == read(live)


def taught(method, window=None):
    selector = MutualInfoSelector(2, method=method, window=window)
    for n in range(8):
        selector.learn_one({"a": n % 2, "a2": n % 2, "b": n // 4}, y=(n % 2, n // 4))
    return selector


def test_a_method_is_obeyed_where_the_counts_allow_it():
    selector = taught("jmi")
    assert selector.selected == ["a", "b"]
    for method in ("top", "mrmr", "jmi"):
        selector.method = method
        assert copy.deepcopy(selector).scores == selector.scores == taught(method).scores
    selector.k = 1
    assert selector.selected == ["a"]
    with pytest.raises(AttributeError, match="clone"):
        taught("top").method = "jmi"
    fresh = MutualInfoSelector(2, method="top")
    fresh.method = "jmi"
    fresh.learn_many({"a": [0, 1, 0, 1], "a2": [0, 1, 0, 1], "b": [0, 0, 1, 1]}, range(4))
    assert fresh.selected == ["a", "b"]


def test_a_detector_and_a_report_obey():
    detector, report = drift.InfoDrift(), metrics.Report(["nmi"])
    detector.mean_run_length = 1e30
    assert detector.update_many(["a", "b"] * 500 + ["a"] * 100) == []
    report.update_many([0, 0, 1, 1], [0, 0, 1, 2])
    report.measures = ["purity"]
    report.measures.append("ari")
    assert copy.deepcopy(report).get() == report.get() == {"purity": 1}


def loaded_from(state):
    selector = MutualInfoSelector.__new__(MutualInfoSelector)
    selector.__setstate__(state)
    return selector


def test_a_released_pickle_whose_settings_were_assigned_follows_its_counts():
    state = taught("top").__reduce__()[2]
    del state["learner"]["depth"]
    state["attributes"] |= {"method": "jmi", "window": ii.Sliding(2)}
    loaded = loaded_from(state | {"version": 1})
    assert (loaded.method, loaded.window, loaded.scores) == ("top", None, taught("top").scores)


@pytest.mark.parametrize("whole", [-1, 2**62])
def test_an_impossible_count_of_a_pair_is_refused(whole):
    state = taught("jmi").__reduce__()[2]
    cells = state["learner"]["counts"]["joints"][0]
    cells[0] = cells[0][0], whole, 0
    with pytest.raises(ValueError, match="impossible weight"):
        loaded_from(state)


@settings(max_examples=20 * settings().max_examples)
@given(
    st.lists(st.integers(0, 30), min_size=1, max_size=6),
    st.sampled_from([-(2**40), -3, -1, 0, 1, 7, 99_999, 2**31 - 1, 2**62, 0.5, None, [], {}]),
)
def test_damaged_counts_are_refused_or_stay_in_bounds(path, new):
    state = taught("jmi", ii.Sliding(6)).__reduce__()[2]
    state["learner"]["counts"] = altered(state["learner"]["counts"], path, new)
    try:
        selector = loaded_from(state)
    except ValueError:
        return
    for n in range(8):
        selector.learn_one({"a": n % 3, "new": n % 2}, n % 2)
    with suppress(RuntimeWarning):  # Counts that make no sense may give NaN.
        assert len(selector.selected) <= 2
