"""One program writes a state; a failure to is loud; and other settings keep what still applies."""

import math
import resource
import shutil

import pytest

from tests.helpers import kept
from tests.helpers.paths import FOLDERS
from tests.helpers.running import readings, refusal, strict
from tests.helpers.watching import COLUMNS, append, eventually, fetch, json_lines, watching


def test_a_second_watcher_is_refused_and_a_kill_frees_the_state(log, state):
    append(log, *json_lines(10))
    arguments = log, *COLUMNS, "--state", state
    with watching(*arguments):
        assert "in use" in refusal("watch", *arguments, "--port", 0)
        eventually(state.exists)
    saved = state.read_bytes()
    assert "--state of a watch" in refusal("score", log, *COLUMNS, "--save", state)
    assert state.read_bytes() == saved
    with watching(*arguments) as watch:
        assert watch.until(status="ended")["rows"] == 10
    for _ in range(2):
        assert readings("score", log, *COLUMNS, "--save", state.with_name("table"))


def test_a_state_that_cannot_be_written(log, state):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, resource.RLIM_INFINITY))

    append(log, *json_lines(10))
    arguments = log, *COLUMNS, "--follow", "--state", state, "--format", "json"
    with watching(*arguments, preexec_fn=limit_files) as watch:
        assert "monitor.state" in eventually(watch.warnings)["state_not_saved"]
        assert (fetch(watch.url + "readyz")[0], fetch(watch.url + "healthz")[0]) == (503, 200)
        watch.until(rows=10)
        output, errors = watch.stop()
        assert (strict(output)["rows"], watch.process.returncode) == (10, 1)
    assert f"Error: the state cannot be saved to {state} (File too large)" in errors


def test_other_measures_base_and_columns_keep_what_still_applies(log, state):
    append(log, *json_lines(1500))
    arguments = log, *COLUMNS, "--state", state, "--window", 500
    with watching(*arguments, "--drift", "x") as watch:
        before = watch.until(status="ended")
        watch.stop()
    with watching(*arguments, "--drift", "y,x", "--base", 2, "--measures", "mutual_info") as watch:
        after = watch.until(status="ended")
    assert after["rows"] == 1500
    assert after["scores"] == {
        "mutual_info": pytest.approx(before["scores"]["mutual_info"] / math.log(2))
    }
    assert after["drift"]["x"]["scores"]["js"] == pytest.approx(
        before["drift"]["x"]["scores"]["js"] / math.log(2)
    )
    assert not after["drift"]["y"]["has_reference"]


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
@pytest.mark.slow
def test_a_kept_state_takes_one_more_column_but_not_another_reference(folder, tmp_path):
    shutil.copy(folder / "joined.state", tmp_path)
    arguments = kept.joined_log(tmp_path, kept.SAVED_AFTER)
    reference = (tmp_path / "before.csv").read_text()
    (tmp_path / "before.csv").write_text(reference + "1,1,,4,1,9\n")
    assert "--reference" in refusal("watch", *arguments, "--port", 0)
    (tmp_path / "before.csv").write_text(reference)
    with watching(*arguments, "--drift", "price,w") as watch:
        snapshot = watch.until(received=2 * kept.SAVED_AFTER)
    assert snapshot["drift"]["price"]["scores"]
    assert snapshot["drift"]["w"]["has_reference"]
    assert sum(snapshot["skipped_by"].values()) == snapshot["skipped"] > 0


def test_a_reset_after_the_source_has_ended_is_refused(log):
    append(log, *json_lines(1500))
    with watching(log, *COLUMNS) as watch:
        before = watch.until(status="ended")["drift"]
        own = {"X-Requested-With": "incremental-info"}
        status, reason = fetch(watch.url + "api/reference/reset", method="POST", headers=own)
        assert (status, "has ended" in reason, watch.snapshot()["drift"]) == (409, True, before)
