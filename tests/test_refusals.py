"""A refused call says why, and changes nothing."""

import subprocess
import sys
from datetime import timedelta

import numpy as np
import pytest

import incremental_info as ii
from tests.helpers.strategies import table_of

WINDOWS = [None, ii.Sliding(5), ii.Sliding(timedelta(seconds=9)), ii.Fading(50)]
WINDOWS += [ii.Fading(timedelta(seconds=90))]
BAD_WEIGHTS = [-1, -1e-300, float("nan"), float("inf"), 1e-20, 2**53 + 1, 2.0**53, 10**400]


@pytest.fixture(params=WINDOWS, ids=repr)
def table(request):
    """A table that must be as it was when the test ends."""
    table = table_of([("a", 0, 2, 1.0), ("b", 1, 1, 2.0), ("b", 0, 3, 3.0)], request.param)
    before = table.to_bytes(), table.scores()
    yield table
    assert (table.to_bytes(), table.scores()) == before


@pytest.mark.parametrize("w", BAD_WEIGHTS, ids=lambda w: str(w)[:20])
def test_bad_weight(table, w):
    with pytest.raises(ValueError, match="weight"):
        table.update("new", "new", w, t=4)
    for count in (2, 2000):
        labels, weights = ["new"] * count, [1] * (count - 1) + [w]
        for form in (weights, np.array(weights)):
            with pytest.raises(ValueError, match="weight"):
                table.update_many(labels, labels, form, t=4)
        with pytest.raises(ValueError, match="weight"):
            table.trace(labels, labels, ["nmi"], w=weights, t=4)


def test_unhashable_label(table):
    for pair in (("new", []), ([], "new"), ("a", [])):
        with pytest.raises(TypeError, match="unhashable"):
            table.update(*pair, t=4)
    with pytest.raises(TypeError, match="unhashable"):
        table.update_many(["new", "a"], [1, []], t=4)


def test_label_that_cannot_be_compared(table):
    class Touchy:
        def __hash__(self):
            return hash("b")

        def __eq__(self, other):
            raise KeyError("no")

    with pytest.raises(KeyError):
        table.update_many(["new", Touchy()], [0, 0], t=4)


def test_mismatched_lengths(table):
    with pytest.raises(ValueError, match="length"):
        table.update_many([1, 2], [1], t=4)
    with pytest.raises(ValueError, match="2 samples"):
        table.update_many([1, 2], [1, 2], w=[1], t=4)


@pytest.mark.parametrize("sample", [("a", 0, 2.5), ("a", 1, 1), ("new", 0, 1)])
def test_impossible_revert(table, sample):
    with pytest.raises(ValueError, match="revert"):
        table.revert(*sample)


def test_trace_that_turns_fractional_midway(table):
    with pytest.raises(ValueError, match="whole"):
        table.trace([1, 1, 1], [1, 1, 1], ["nmi", "ari"], w=[1, 0.5, 0.5], t=4)


def test_unknown_names_list_the_valid_ones(table):
    with pytest.raises(ValueError, match=r"'NMI'.*nmi.*purity"):
        table.score("NMI")
    with pytest.raises(ValueError, match=r"'base'.*average_method"):
        table.score("nmi", base=2)
    with pytest.raises(ValueError, match=r"'mean'.*geometric"):
        table.trace([1], [1], ["nmi"], average_method="mean", t=4)
    for options in ({"base": 1}, {"base": "2"}, {"beta": -1}, {"beta": float("nan")}):
        with pytest.raises(ValueError, match=next(iter(options))):
            table.scores(**options)
    with pytest.raises(ValueError, match="every"):
        table.trace([1], [1], ["nmi"], every=0, t=4)


def test_a_window_can_turn_fractional_by_eviction_alone():
    table = table_of([(0, 0, 0.5), (0, 0, 0.5), (1, 1, 1)], ii.Sliding(4))
    with pytest.raises(ValueError, match="whole"):
        table.trace([2, 2], [2, 2], ["ari"])
    assert table.cells() == {(0, 0): 1, (1, 1): 1}


def test_fractions_that_add_up_to_whole_cells_are_whole():
    curve = ii.Contingency().trace([0, 0, 1, 1], [0, 0, 1, 1], ["ari"], every=2, w=0.5)
    assert curve["ari"].tolist() == [1, 1]


def test_the_limits_themselves_are_allowed():
    table = table_of([(0, 0, 2**53), (1, 1, 2**53)], ii.Sliding(1))
    table.update_many([2, 3], [2, 3], [2**53, 2.0**-64])
    assert table.cells() == {(3, 3): 2.0**-64}


def test_import_is_light():
    heavy = "{'river', 'scipy', 'pyarrow', 'pandas', 'click'} & set(sys.modules)"
    script = f"import sys, incremental_info, incremental_info.batch; print({heavy})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
