"""What an alarm says must be true."""

import numpy as np
import pytest

from incremental_info import batch
from incremental_info._stream.settings import PAIRS
from incremental_info.monitor import Monitor
from tests.helpers.streams import stream

BEFORE, AFTER = 12_000, 9000
CLASSES = [5, 12, 30, 60]


def clustered(k, seed, change, *, shares=None, clusters_each=1):
    """Nine rows in ten are in a cluster of their class. `change` maps clusters after the change."""
    random, rows = np.random.default_rng(seed), BEFORE + AFTER
    true = random.choice(k, rows, p=shares)
    own = true * clusters_each + random.integers(clusters_each, size=rows)
    pred = np.where(random.random(rows) < 0.9, own, random.integers(k * clusters_each, size=rows))
    pred[BEFORE:] = change(pred[BEFORE:], random)
    return true, pred


def alarms_of(true, pred):
    monitor = Monitor()
    monitor.update_many(true, pred)
    return monitor.snapshot()["alarms"]


def with_late_labels(true, pred, longest):
    ids = np.arange(len(true))
    order = np.argsort(np.append(ids, ids + np.random.default_rng(0).uniform(1, longest, len(ids))))
    nothing, monitor = np.full(len(ids), None), Monitor()
    halves = np.append(nothing, true)[order], np.append(pred, nothing)[order]
    monitor.update_many(*halves, id=np.append(ids, ids)[order])
    return monitor.snapshot()["alarms"]


def falling(k):
    return (shares := np.linspace(3, 1, k)) / shares.sum()


def zipf(k):
    return (shares := np.arange(1, k + 1) ** -1.5) / shares.sum()


def shifted(k):
    return [[str(n), str((n + 1) % k)] for n in range(k)]


SCENARIOS = {
    "renumbering": lambda k, seed: (
        alarms_of(*clustered(k, seed, lambda c, _: (c + 1) % k)),
        {"verdict": "renumbered", "renumbered": shifted(k)},
    ),
    "renumbering of very unequal classes": lambda k, seed: (
        alarms_of(*clustered(k, seed, lambda c, _: (c + 1) % k, shares=zipf(k))),
        {"verdict": "renumbered"},
    ),
    "swap": lambda k, seed: (
        alarms_of(*clustered(k, seed, lambda c, _: np.where(c == 1, 3, np.where(c == 3, 1, c)))),
        {"verdict": "renumbered", "renumbered": [["1", "3"], ["3", "1"]]},
    ),
    "renumbering with late labels": lambda k, seed: (
        with_late_labels(*clustered(k, seed, lambda c, _: (c + 1) % k), 3000),
        {"verdict": "renumbered", "renumbered": shifted(k)},
    ),
    "renumbering of two clusters each": lambda k, seed: (
        alarms_of(*clustered(k, seed, lambda c, _: (c + 2) % (2 * k), clusters_each=2)),
        {"verdict": "renumbered"},
    ),
    "merge": lambda k, seed: (
        alarms_of(*clustered(k, seed, lambda c, _: np.where(c == 3, 1, c))),
        {"verdict": "changed", "merged": [["1", "3"]], "split": [], "renumbered": []},
    ),
    "merge while renumbering": lambda k, seed: (
        alarms_of(*clustered(k, seed, lambda c, _: (np.where(c == 3, 1, c) + 1) % k)),
        {"verdict": "changed", "merged": [["1", "3"]], "split": []},
    ),
    "merge of unequal classes": lambda k, seed: (
        alarms_of(*clustered(k, seed, lambda c, _: np.where(c == k - 1, 0, c), shares=falling(k))),
        {"verdict": "changed", "merged": [["0", str(k - 1)]], "split": []},
    ),
    "merge with three clusters each": lambda k, seed: (
        alarms_of(*clustered(k, seed, lambda c, _: c - 6 * (c // 3 == 3), clusters_each=3)),
        {"verdict": "changed", "merged": [["1", "3"]], "split": []},
    ),
    "split": lambda k, seed: (
        alarms_of(
            *clustered(k, seed, lambda c, r: np.where((c == 2) & (r.random(len(c)) < 0.5), k, c))
        ),
        {"verdict": "changed", "merged": [], "split": ["2"], "renumbered": []},
    ),
}


def is_right(scenario, k, seed):
    alarms, expected = SCENARIOS[scenario](k, seed)
    on_pairs = [
        {key: each.get(key) for key in expected} for each in alarms if each["column"] == PAIRS
    ]
    is_calm = expected["verdict"] == "changed" or all(x["verdict"] == "renumbered" for x in alarms)
    return on_pairs == [expected] and is_calm


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.slow
def test_a_verdict_is_right_eleven_times_in_twelve(scenario):
    assert sum(is_right(scenario, CLASSES[seed % 4], seed) for seed in range(12)) >= 11


def test_the_text_names_what_happened_and_counts_the_rest():
    alarms, _ = SCENARIOS["merge while renumbering"](30, 0)
    (alarm,) = [each for each in alarms if each["column"] == PAIRS]
    assert "classes 1 and 3 merged" in alarm["text"]
    assert f"and {len(alarm['renumbered']) - 4} more" in alarm["text"]
    assert abs(alarm["began"] - BEFORE) < 10
    assert [each["id"] for each in alarms] == list(range(1, len(alarms) + 1))


@pytest.mark.parametrize("seed", range(6))
def test_only_what_moved_is_named_with_its_true_shares(seed):
    random, shares = np.random.default_rng(seed), np.array([0.15, 0.05, *[0.1] * 8])
    pred = np.append(random.integers(10, size=BEFORE), random.choice(10, AFTER, p=shares))
    monitor = Monitor(labelled=False)
    monitor.update_many(None, pred)
    (alarm,) = monitor.snapshot()["alarms"]
    named = [(x["label"], x["before"], x["after"]) for x in alarm["rose"] + alarm["fell"]]
    near = [pytest.approx(share, abs=0.025) for share in (0.1, 0.15, 0.05)]
    assert named == [("0", near[0], near[1]), ("1", near[0], near[2])]
    assert (alarm["born"], alarm["died"]) == ([], [])


@pytest.mark.parametrize("k", CLASSES)
def test_born_and_died(k):
    random = np.random.default_rng(k)
    for clusters, expected in ((range(k + 1), ([str(k)], [])), (range(1, k), ([], ["0"]))):
        monitor = Monitor(labelled=False)
        monitor.update_many(
            None, np.append(random.integers(k, size=BEFORE), random.choice(clusters, AFTER))
        )
        (alarm,) = monitor.snapshot()["alarms"]
        assert (alarm["born"], alarm["died"]) == expected


@pytest.mark.parametrize("size", [20, 30, 300])
def test_a_small_reference_serves_too(size):
    random, found = np.random.default_rng(size), []
    for shift in (0, 4):
        monitor = Monitor(labelled=False, drift=["x"], reference={"x": random.normal(size=size)})
        monitor.update_many(None, [0] * 9000, features={"x": random.normal(shift, size=9000)})
        found.append(monitor.snapshot()["alarm_counts"]["x"])
    assert found == [0, 1]


def test_boolean_predictions_meet_their_reference():
    monitor = Monitor(labelled=False, reference={"prediction": ["True", "False"] * 500})
    monitor.update_many(None, ["true", "false"] * 500)
    snapshot = monitor.snapshot()
    assert (snapshot["drift"]["prediction"]["scores"]["js"], snapshot["alarms"]) == (0, [])


def test_a_passing_flood_is_described_by_its_own_rows():
    pred = np.random.default_rng(0).integers(10, size=20_000)
    pred[12_000:12_100] = 4
    monitor = Monitor(labelled=False)
    monitor.update_many(None, pred)
    (alarm,) = monitor.snapshot()["alarms"]
    assert (alarm["rose"][0]["label"], alarm["died"]) == ("4", [])
    assert alarm["rose"][0]["after"] > 0.8


def correlated(rows, correlation, seed=0):
    price, noise = np.random.default_rng(seed).normal(size=(2, rows))
    return {"price": price, "size": correlation * price + np.sqrt(1 - correlation**2) * noise}


@pytest.mark.parametrize("reference", [None, correlated(3000, 0.9, seed=2)])
def test_a_relation_sees_a_correlation_flip(reference):
    monitor = Monitor(
        labelled=False, drift=["price"], relations=[("price", "size")], reference=reference
    )
    for seed, correlation in enumerate((0.9, -0.9)):
        monitor.update_many(
            None, [0] * 6000, features=(features := correlated(6000, correlation, seed))
        )
        monitor = Monitor.from_bytes(monitor.to_bytes())
    snapshot = monitor.snapshot()
    assert snapshot["alarm_counts"] == {"prediction": 0, "price": 0, "price ~ size": 1}
    entry = snapshot["drift"]["price ~ size"]
    quarters = (np.searchsorted([-0.674, 0, 0.674], each[-1000:]) for each in features.values())
    assert entry["mutual_info"] == pytest.approx(batch.mutual_info_score(*quarters), abs=0.05)
    assert entry["reference_mutual_info"] == pytest.approx(entry["mutual_info"], abs=0.1)
    assert entry["excess"] > 0.3
    with pytest.raises(ValueError, match="two different names"):
        Monitor(relations=["ab"])


@pytest.mark.parametrize("kind", ["Independent", "Repeats, 90%", "Sensor, 0.9", "Cycle of 5,000"])
def test_a_given_reference_serves_as_history(kind):
    found = []
    for change_at in (None, 0):
        monitor = Monitor(labelled=False, reference={"prediction": stream(kind, 20_000, seed=1)})
        monitor.update_many(None, stream(kind, 20_000, change_at=change_at, nats=1))
        found.append([alarm["began"] for alarm in monitor.snapshot()["alarms"]])
    assert found == [[], [1]]


def test_the_columns_share_one_budget_unless_each_is_given_its_own():
    def run_length(**settings):
        stream = Monitor(drift=["a", "b"], **settings)._stream
        return stream._pipeline.budget.run_length(stream.settings)

    assert (run_length(), run_length(mean_run_length=1e6)) == (4e6, 1e6)


def on_pairs(true, pred):
    return [alarm for alarm in alarms_of(true, pred) if alarm["column"] == PAIRS]


@pytest.mark.parametrize("later", [300, 2000])
@pytest.mark.slow
def test_a_merge_soon_after_a_renumbering_is_named_and_is_no_split(later):
    def change(pred, _):
        return (np.where((pred == 4) & (np.arange(AFTER) >= later), 2, pred) + 3) % 20

    found = [on_pairs(*clustered(20, seed, change)) for seed in range(10)]
    assert sum([["2", "4"]] in [alarm["merged"] for alarm in each] for each in found) >= 9
    assert sum(any(alarm["split"] for alarm in each) for each in found) <= 1


@pytest.mark.parametrize("k", [3, 12])
def test_labels_that_merged_upstream_are_not_put_down_to_the_model(k):
    true, pred = clustered(k, 0, lambda pred, _: pred)
    true[BEFORE:][true[BEFORE:] == 1] = 2
    (alarm,) = on_pairs(true, pred)
    assert (alarm["relabelled"], alarm["split"], alarm["merged"]) == ([["1", "2"]], [], [])
    assert alarm["text"].startswith("The true labels changed")


@pytest.mark.parametrize(
    ("start", "at"), [(0, 400), (0, 1500), (0, 2700), (10_000, 1500), (10_000, 2700)]
)
def test_an_early_change_is_not_missed_for_good(start, at):
    random = np.random.default_rng(0)
    monitor = Monitor(labelled=False, drift="x", reference={"x": random.normal(size=5000)})
    if start:
        monitor.update_many(None, [0] * start, features={"x": random.normal(size=start)})
        monitor.reset_reference()
    x = random.normal(0.6 * (np.arange(8000) >= at))
    monitor.update_many(None, [0] * 8000, features={"x": x})
    (alarm,) = monitor.snapshot()["alarms"]
    assert abs(alarm["began"] - start - at) < 200


def test_hundreds_of_alarms_while_a_verdict_is_awaited_are_all_told():
    random, rows = np.random.default_rng(0), np.arange(16_000)
    true = np.append(random.integers(5, size=10_000), random.integers(4, size=6000))
    columns = {f"c{n}": random.integers(3, size=16_000) + 3 * (rows >= 11_500) for n in range(210)}
    monitor = Monitor(drift=columns)
    monitor.update_many(true, true, features=columns)
    told = [event["alarm"]["column"] for event in monitor.events() if "alarm" in event]
    assert sorted(told) == sorted([PAIRS, "prediction", *columns])


@pytest.mark.parametrize(("seconds", "rows"), [(1e-3, 2.592e9), (10, 259_200), (3600, 1e4)])
def test_a_stream_with_times_gets_one_false_alarm_in_30_days(seconds, rows):
    monitor = Monitor(labelled=False)
    monitor.update_many(None, [0] * 5000, t=seconds * np.arange(5000))
    with monitor._stream.reading() as pipeline:
        assert pipeline.budget.run_length(pipeline.settings) == pytest.approx(rows)
