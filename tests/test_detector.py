import copy
import pickle
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import base, naive_bayes
from river.drift import DriftRetrainingClassifier

from incremental_info._state import saving
from incremental_info.drift import InfoDrift

KEPT = Path(__file__).parent / "data" / "format_1" / "info_drift.state"


def alarms_by_definition(stream, threshold):
    alarms, history = [], []
    for position, x in enumerate(stream):
        if not history:
            sums, peaks, was_new = np.zeros((2, 8)), np.zeros((2, 8)), []
        new = x not in history

        def ratios(past, value):
            if value not in past:
                return [1] * 4
            overall = past.count(value) / len(past)
            return [past[-w:].count(value) / len(past[-w:]) / overall for w in (32, 128, 512, 2048)]

        novelty = np.minimum(ratios(was_new, new), np.inf if new else 1)
        trust = np.array([[0.25], [0.75]])
        factors = 1 - trust + trust * np.concatenate([ratios(history, x), novelty])
        sums, peaks = (sums + 1) * factors, np.maximum(peaks, 1) * factors
        history.append(x)
        was_new.append(new)
        if sums.mean() >= threshold and peaks.max() >= 20:
            alarms.append(position)
            history = []
    return alarms


def changing(seed=0):
    random = np.random.default_rng(seed)
    parts = [random.zipf(1.6, 2600) % 50, random.integers(9, size=700), np.arange(100, 150)]
    return np.concatenate(parts).tolist()


@pytest.mark.parametrize("threshold", [100, 1e6])
def test_alarms_follow_the_definition_singly_and_in_bulk(threshold):
    stream, singly = changing(), InfoDrift(mean_run_length=threshold)
    expected = alarms_by_definition(stream, threshold)
    assert len(expected) >= 2
    assert InfoDrift(mean_run_length=threshold).update_many(stream) == expected
    for position, x in enumerate(stream):
        singly.update((x, "pair"))
        assert singly.drift_detected == (position in expected)
        assert not (singly.drift_detected and singly.warning_detected)


@pytest.mark.parametrize("k", [2, 10, 100, 200_000])
def test_false_alarms_come_no_oftener_than_asked(k):
    stream = np.random.default_rng(k).integers(k, size=1_500_000)
    assert len(InfoDrift(mean_run_length=2000).update_many(stream)) <= len(stream) / 2000 / 0.9


def test_forgetting_labels_raises_no_alarm_and_bounds_the_state():
    detector = InfoDrift(mean_run_length=1e9)
    assert detector.update_many(np.random.default_rng(0).zipf(1.1, 1_500_000)) == []
    assert len(detector._state()["labels"]) < 65_536
    assert detector.update_many(["flood"] * 50)


def test_a_constant_stream_is_quiet_and_a_flood_of_new_labels_is_not():
    detector = InfoDrift(mean_run_length=100)
    assert detector.update_many([1] * 100_000) == []
    detector = InfoDrift()
    assert detector.update_many(np.random.default_rng(0).integers(10, size=5000)) == []
    assert detector.update_many(range(10, 60))


def test_last_change_names_what_moved():
    random, detector = np.random.default_rng(0), InfoDrift()
    assert detector.last_change == {}
    detector.update_many(random.choice(list("abcd"), 5000))
    assert detector.update_many(random.choice(list("abcd"), 400, p=[0.6, 0.2, 0.2, 0]))
    change = detector.last_change
    assert list(change)[:2] == ["a", "d"]
    assert [change["a"], change["d"]] == pytest.approx([0.35, -0.25], abs=0.12)
    assert sum(change.values()) == pytest.approx(0)


def test_thinning_undoes_autocorrelation():
    random = np.random.default_rng(0)
    stream = np.repeat(random.integers(10, size=200_000), random.geometric(0.5, 200_000))
    allowed = len(stream) / 1e4
    assert len(InfoDrift(mean_run_length=1e4).update_many(stream)) > 10 * allowed
    assert len(InfoDrift(mean_run_length=1e4, thin=7).update_many(stream)) < allowed


@pytest.mark.parametrize("thin", [1, 3])
@pytest.mark.parametrize("stop", [0, 20, 2500, 2700])
def test_a_loaded_detector_goes_on_as_if_it_had_never_stopped(stop, thin):
    stream, detector = changing(), InfoDrift(thin=thin)
    detector.update_many(stream[:stop])
    copies = [
        InfoDrift.from_bytes(detector.to_bytes()),
        pickle.loads(pickle.dumps(detector)),
        copy.deepcopy(detector),
        detector.clone(include_attributes=True),
    ]
    expected = detector.update_many(stream[stop:])
    for other in copies:
        assert other.update_many(stream[stop:]) == expected
        assert other.to_bytes() == detector.to_bytes()


def test_the_kept_file_of_format_1_loads():
    """It holds the first 620 samples."""
    stream = [n * n % 7 for n in range(600)] + ["a", 0, 1] * 100
    alarms = InfoDrift(thin=2).update_many(stream)
    assert alarms
    loaded = InfoDrift.from_bytes(KEPT.read_bytes())
    assert loaded.update_many(stream[620:]) == [position - 620 for position in alarms]


junk = st.recursive(
    st.none() | st.integers(-2, 2**70) | st.floats() | st.text(max_size=2), st.lists, max_leaves=6
)


@given(st.sampled_from(list(InfoDrift()._state())), junk)
def test_malformed_state_is_refused_or_harmless(field, value):
    detector = InfoDrift()
    detector.update_many([1, 2, 1])
    try:
        loaded = InfoDrift.from_bytes(saving.pack("InfoDrift", {**detector._state(), field: value}))
    except ValueError:
        return
    assert all(0 <= position < 3000 for position in loaded.update_many(changing()[:3000]))


def test_a_refused_call_changes_nothing():
    detector = InfoDrift(thin=2)
    detector.update(1)
    before = detector.to_bytes()
    for call in (lambda: detector.update([]), lambda: detector.update_many([1, []])):
        with pytest.raises(TypeError, match="unhashable"):
            call()
    assert detector.to_bytes() == before


@pytest.mark.parametrize("in_background", [True, False])
def test_it_retrains_a_model_inside_river(in_background):
    assert isinstance(InfoDrift(), base.DriftAndWarningDetector)
    plain = naive_bayes.GaussianNB()
    retrained = DriftRetrainingClassifier(plain.clone(), InfoDrift(), in_background)
    right = Counter()
    for row, x in enumerate(np.random.default_rng(0).normal(size=3000).tolist()):
        y = (x > 0) == (row < 2000)
        for name, model in (("plain", plain), ("retrained", retrained)):
            right[name] += row >= 2500 and model.predict_one({"x": x}) == y
            model.learn_one({"x": x}, y)
    assert right["plain"] < 100 < 450 < right["retrained"]


def test_raw_floats_get_a_warning():
    with pytest.warns(UserWarning, match="Bins"):
        InfoDrift().update_many(np.random.default_rng(0).normal(size=600))
