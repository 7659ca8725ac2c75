import gc
import sys
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import pytest

import incremental_info as ii
from tests.helpers import leaks
from tests.helpers.strategies import assert_same_scores, table_of
from tests.helpers.streams import agreeing


@pytest.fixture
def allocated():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()


class Label:
    """Hashes in Python, where the interpreter may switch threads."""

    def __init__(self, value):
        self.value = value

    def __hash__(self):
        return sum(hash(self.value) for _ in range(3))

    def __eq__(self, other):
        return self.value == other.value


@pytest.mark.parametrize("window", [ii.Sliding(300), ii.Fading(20)], ids=repr)
def test_churning_labels_keep_memory_flat_and_scores_exact(window, allocated):
    table, sizes = ii.Contingency(window), []
    for start in range(0, 400_000, 20_000):
        y_true, y_pred = agreeing(20_000, 10, seed=start)
        y_pred += (start + np.arange(20_000)) // 50
        table.update_many(y_true[:-500], y_pred[:-500])
        for sample in zip(y_true[-500:].tolist(), y_pred[-500:].tolist(), strict=True):
            table.update(*sample)
        table.scores()
        sizes.append(allocated())
    assert max(sizes[10:]) < max(sizes[:10]) + 100_000
    assert len(table.cells()) < 1500
    if isinstance(window, ii.Sliding):
        assert_same_scores(table, table_of(zip(y_true[-300:], y_pred[-300:], strict=True)))


@pytest.mark.parametrize("window", [None, ii.Sliding(timedelta(seconds=10))], ids=repr)
def test_memory_returns_after_a_burst_of_labels(window, allocated):
    table = ii.Contingency(window)
    before = allocated()
    table.update_many(np.arange(50_000), np.arange(50_000), t=0)
    survivors = [("a", "x", 2, 9), ("b", "x", 1, 5), ("b", "y", 4, 9)]
    for sample in survivors:
        table.update(*sample)
    assert table.score("purity") > 0.99
    assert allocated() - before < 50_000 * 600
    if window is None:
        for label in range(50_000):
            table.revert(label, label)
    table.advance(10)
    assert allocated() - before < 250_000
    assert_same_scores(table, table_of(survivors))
    table.advance(15)
    assert len(table.cells()) == (2 if window else 3)


@pytest.mark.parametrize("order", ["in order", "shuffled"])
@pytest.mark.parametrize("count", [20_000, 23_456, 27_000])
def test_a_window_holds_at_most_32_bytes_a_sample(order, count, allocated):
    times = np.arange(count) if order == "in order" else np.random.default_rng(0).permutation(count)
    labels = agreeing(count, 3)
    before = allocated()
    table = ii.Contingency(ii.Sliding(timedelta(seconds=count)))
    table.update_many(*labels, t=times)
    assert allocated() - before <= 32 * count
    table.advance(count * 1.5)
    assert allocated() - before <= 32 * table.total


def test_a_label_is_let_go_with_its_last_sample():
    table, label = ii.Contingency(ii.Sliding(1)), Label(1)
    watcher = weakref.ref(label)
    table.update(label, label)
    table.update(0, 0, w=0)
    del label
    assert watcher() is None
    assert table._shape() == (0, 0)


def test_a_label_that_refers_to_its_table_is_collected():
    label = Label(1)
    label.table = table_of([(label, label)])
    watcher = weakref.ref(label)
    del label
    gc.collect()
    assert watcher() is None


@pytest.fixture
def eager_switching():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.usefixtures("eager_switching")
def test_threads_never_see_a_call_half_done():
    table = ii.Contingency()

    def write(seed):
        for step in range(600):
            label = (seed * step) % 7
            table.update(Label(label), Label(label), 2)
            table.update_many([Label(label), Label(9)], [Label(label), Label(9)])
            table.revert(Label(label), Label(label), 2)

    def read():
        for _ in range(300):
            assert table.scores(["variation_of_info", "ari"]) == {"variation_of_info": 0, "ari": 1}
            assert sum(table.cells().values()) % 2 == 0

    with ThreadPoolExecutor(5) as pool:
        jobs = [*(pool.submit(write, seed) for seed in (1, 2, 3)), pool.submit(read)]
    for job in jobs:
        job.result()
    assert table.total == 3 * 600 * 2


def test_a_label_cannot_use_the_table_that_is_hashing_it():
    table = ii.Counts()

    class Meddler:
        def __hash__(self):
            return int(table.score("entropy"))

    with pytest.raises(RuntimeError, match="inside"):
        table.update(Meddler())
    table.update("still works")
    assert table.total == 1


def test_no_reference_leaks():
    assert "none left" in leaks.check(10_000)
