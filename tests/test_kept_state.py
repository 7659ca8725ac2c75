"""What a release saved loads, and goes on to the readings that the release itself gave."""

import inspect
import json
import pickle
import pickletools
import shutil

import pytest

from incremental_info.monitor import Monitor
from tests.helpers import kept, running
from tests.helpers.paths import FOLDERS
from tests.helpers.surface import public_objects

# Pickles name these, so their classes have to stay importable from them.
PICKLED_MODULES = {
    "_bins",
    "_cluster_profiles",
    "_groups",
    "_means",
    "_measures.error_bars",
    "_tables",
    "_windows",
    "drift._adaptive",
    "drift._detector",
    "drift._divergence",
    "feature_selection._selectors",
    "metrics._block_mean",
    "metrics._clustering",
    "metrics._entities",
    "metrics._features",
    "metrics._losses",
    "metrics._report",
    "monitor._monitor",
    "sklearn",
    "stats._conditional",
    "stats._one_variable",
    "stats._two_variables",
}

every_format = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
since_format_2 = pytest.mark.parametrize("folder", FOLDERS[1:], ids=lambda folder: folder.name)
since_format_3 = pytest.mark.parametrize("folder", FOLDERS[2:], ids=lambda folder: folder.name)


def readings(folder):
    return json.loads((folder / "readings.json").read_text())


@every_format
def test_every_class_loads_and_goes_on(folder):
    expected, cases = readings(folder), kept.every_class()
    for name, loaded in pickle.loads((folder / "every_class.pickle").read_bytes()).items():
        _, feed, read = cases[name]
        for n in range(kept.SAVED_AFTER, kept.READ_AFTER):
            if n == kept.READ_AFTER - 100:
                loaded = pickle.loads(pickle.dumps(loaded))  # And so through today's format.
            feed(loaded, n)
        assert read(loaded) == pytest.approx(expected[name], abs=1e-12), name


@every_format
def test_a_checkpoint_with_a_reference_and_a_join_goes_on(folder, tmp_path):
    shutil.copy(folder / "joined.state", tmp_path)
    found = kept.watch_joined_log(tmp_path, kept.READ_AFTER)
    assert found == pytest.approx(readings(folder)["watch"], abs=1e-12)


@since_format_2
def test_every_kind_of_bytes_loads_and_goes_on(folder):
    for name, (fresh, feed, read) in kept.every_class().items():
        if hasattr(fresh, "to_bytes") and "," not in name and name in readings(folder):
            loaded = type(fresh).from_bytes((folder / f"{name}.state").read_bytes())
            for n in range(kept.SAVED_AFTER, kept.READ_AFTER):
                feed(loaded, n)
            assert read(loaded) == pytest.approx(readings(folder)[name], abs=1e-12), name
    models = running.readings("merge", folder / "models.state", "--measures", "nmi")
    assert models == readings(folder)["models"]


@since_format_2
def test_a_verdict_that_was_awaited_is_given(folder):
    monitor = Monitor.from_bytes((folder / "awaiting_verdict.state").read_bytes())
    assert kept.changing_rows(monitor, 6150, 9000) == readings(folder)["awaiting_verdict"]
    assert sum("classes 1 and 3 merged" in x["text"] for x in monitor.events() if "alarm" in x) == 1


@since_format_2
def test_a_checkpoint_keeps_its_groups_rule_and_undelivered_events(folder, tmp_path, endpoint):
    shutil.copy(folder / "troubled.state", tmp_path)

    def is_told():
        return "firing" in [event["kind"] for event in endpoint.taken]

    found = kept.watch_troubled_log(tmp_path, kept.READ_AFTER, endpoint.url, is_told)
    assert found == pytest.approx(readings(folder)["troubled"], abs=1e-12)
    assert endpoint.taken[0]["id"] == 1


@since_format_3
def test_an_open_incident_goes_on_with_its_versions_and_past(folder):
    monitor = Monitor.from_bytes((folder / "incident.state").read_bytes())
    saved_events = len(monitor.events())
    assert monitor.snapshot()["verdict"]["state"] == "attention"
    during, after = readings(folder)["incident"]
    assert kept.incident_rows(monitor, 13_500, 15_000) == during
    assert kept.incident_rows(monitor, 15_000, 24_000) == after
    assert "opened" not in [event["kind"] for event in monitor.events(after=saved_events)]


@since_format_3
def test_an_inbox_keeps_its_promised_rows_and_its_keys(folder, tmp_path):
    for each in folder.glob("posted.state*"):
        shutil.copy(each, tmp_path)
    found = kept.serve_inbox(tmp_path, [2, 3, 4], 400)
    assert found == pytest.approx(readings(folder)["inbox"], abs=1e-12)


def test_every_public_class_with_state_has_a_kept_sample():
    classes = {name for name, thing in public_objects() if inspect.isclass(thing)}

    assert classes - {"monitor.Collector"} <= set(readings(FOLDERS[-1]))


def test_pickles_name_only_the_pinned_modules():
    data = pickle.dumps([each for each, _, _ in kept.every_class().values()])
    texts = {text for _, text, _ in pickletools.genops(data) if isinstance(text, str)}
    named = {text for text in texts if text.startswith("incremental_info.")}
    assert named == {f"incremental_info.{name}" for name in PICKLED_MODULES}
