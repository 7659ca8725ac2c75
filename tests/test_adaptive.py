import copy
import pickle

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from river import base, checks

from incremental_info.drift import AdaptiveDrift
from tests.helpers.damage import altered, sealed
from tests.helpers.streams import KINDS, OTHER_KINDS, stream


def test_steady_streams_of_every_kind_are_quiet():
    counts = [
        len(AdaptiveDrift().update_many(stream(kind, 200_000))) for kind in KINDS | OTHER_KINDS
    ]
    assert max(counts) <= 5
    assert sum(counts) <= 15


@pytest.mark.parametrize(
    ("kind", "most"),
    [
        ("Independent", 60),
        ("Repeats, 90%", 1000),
        ("Repeats, 99%", 7000),
        ("Sensor, 0.9", 600),
        ("50 visitors at once", 100),
        ("Wandering shares", 100),
        ("Cycle of 5,000", 100),
        ("Bursts", 1500),
    ],
)
def test_one_change_raises_one_alarm_and_soon(kind, most):
    detector = AdaptiveDrift()
    alarms = detector.update_many(stream(kind, 100_000, change_at=60_000, nats=1))
    (alarm,) = [alarm for alarm in alarms if alarm > 30_000]
    assert 60_000 <= alarm <= 60_000 + most
    assert abs(detector.last_change_began - 60_000) <= most
    assert max(detector.last_change, key=detector.last_change.get) in (0, 1, 2)


@pytest.mark.parametrize("kind", ["Independent", "Repeats, 99%", "Sensor, 0.99", "Cycle of 500"])
def test_a_constant_that_comes_alive_raises_one_alarm(kind):
    (alarm,) = AdaptiveDrift().update_many(np.append(np.full(17_000, -1), stream(kind, 40_000)))
    assert 17_000 <= alarm < 17_100


def test_a_change_that_recurs_like_clockwork_is_learned_but_another_is_not_hidden():
    labels = stream("A job every 10,000 rows", 100_000)
    labels[75_000:75_300] = 3
    assert [alarm // 1000 for alarm in AdaptiveDrift().update_many(labels)] == [9, 19, 75]


def test_a_small_change_among_many_labels():
    random = np.random.default_rng(0)
    labels = random.integers(2000, size=40_000)
    labels[30_000:][random.random(10_000) < 0.02] = 7
    (alarm,) = AdaptiveDrift().update_many(labels)
    assert 30_000 < alarm < 31_500


def test_the_run_length_sets_the_rate():
    labels = stream("Sensor, 0.9", 400_000)
    counts = [len(AdaptiveDrift(length).update_many(labels)) for length in (1e4, 1e12)]
    assert 4 <= counts[0] <= 80
    assert counts[1] == 0


CHURNING = np.append(
    stream("Repeats, 50%", 9000, change_at=5000, nats=1), np.arange(9000) // 2 + 20
)


@settings(max_examples=15)
@given(st.lists(st.integers(0, len(CHURNING)), max_size=4))
def test_cuts_and_restarts_change_nothing(cuts):
    looped, cut, alarms = AdaptiveDrift(), AdaptiveDrift(), []
    expected = [
        n for n, x in enumerate(CHURNING.tolist()) if looped.update(x) or looped.drift_detected
    ]
    copies = [
        lambda each: AdaptiveDrift.from_bytes(each.to_bytes()),
        copy.deepcopy,
        lambda each: pickle.loads(pickle.dumps(each)),
        lambda each: each.clone(include_attributes=True),
        copy.copy,
    ]
    cuts = sorted(cuts)
    for start, part, copied in zip([0, *cuts], np.split(CHURNING, cuts), copies, strict=False):
        alarms += [start + alarm for alarm in cut.update_many(part)]
        cut = copied(cut)
    assert len(expected) >= 2
    assert (alarms, cut.to_bytes()) == (expected, looped.to_bytes())


def test_the_state_is_small_and_bounded():
    few, ids = AdaptiveDrift(), AdaptiveDrift()
    few.update_many(stream("Independent", 500_000))
    assert len(few.to_bytes()) < 200_000
    assert ids.update_many(np.arange(100_000)) == []
    size = len(ids.to_bytes())
    ids.update_many(np.arange(100_000, 300_000))
    assert len(ids.to_bytes()) < 1.05 * size


def test_it_is_a_river_detector():
    detector = AdaptiveDrift(mean_run_length=1e5)
    assert isinstance(detector, base.DriftDetector)
    for check in (checks.common.check_repr, checks.common.check_clone_is_idempotent):
        check(detector)
    assert (detector.last_change, detector.last_change_began) == ({}, None)
    assert detector.update_many(["a"] * 1000 + ["b"] * 20)
    assert detector.clone().last_change_began is None
    detector._reset()
    assert detector.to_bytes() == detector.clone().to_bytes()


def test_a_refused_call_changes_nothing():
    detector = AdaptiveDrift()
    before = detector.to_bytes()
    for call in (lambda: detector.update([]), lambda: detector.update_many(["a", {}])):
        with pytest.raises(TypeError):
            call()
    with pytest.raises(ValueError, match="mean_run_length"):
        detector.mean_run_length = 0
    assert detector.to_bytes() == before
    with pytest.warns(UserWarning, match="bin them"):
        detector.update_many(np.arange(600) + 0.5)


@settings(max_examples=10 * settings().max_examples)
@given(
    st.lists(st.integers(0, 50), min_size=1, max_size=4),
    st.sampled_from([-1, 0, 5, 2**31, 2**63 - 1, np.inf, np.nan, None, [], b"", b"\xff" * 64]),
)
def test_damaged_state_is_refused_or_stays_in_bounds(path, new):
    detector = AdaptiveDrift()
    detector.update_many(CHURNING[4000:6000])
    kind, state = msgpack.unpackb(detector.to_bytes()[10:-4])
    try:
        loaded = AdaptiveDrift.from_bytes(
            sealed(msgpack.packb([kind, altered(state, path, new)]), 2)
        )
    except ValueError:
        return
    assert len(loaded.update_many(CHURNING[7000:10_000])) < 10


def test_a_long_tail_of_labels_keeps_to_the_budget():
    shares = 1 / np.arange(1, 100_001)
    labels = np.random.default_rng(0).choice(100_000, 2 * 10**6, p=shares / shares.sum())
    detector = AdaptiveDrift()
    assert len(detector.update_many(labels)) <= 2
    assert detector.update_many(np.where(labels[:5000] == 0, 100_001, labels[:5000]))
