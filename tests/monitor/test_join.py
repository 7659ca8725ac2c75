"""Whatever comes under one id adds up, and what does not is said."""

import itertools
import json
import time
from datetime import timedelta

import pytest
from sklearn.metrics import normalized_mutual_info_score as nmi

import incremental_info as ii
from incremental_info.monitor import Monitor
from tests.helpers.running import readings, run
from tests.helpers.streams import agreeing
from tests.helpers.watching import COLUMNS, append


@pytest.mark.parametrize(
    "order", [*itertools.permutations("ycn"), ("yc", "n"), ("n", "yc"), ("c", "yn")], ids="-".join
)
def test_a_challenger_may_log_on_a_row_of_its_own(order):
    (true, pred), new = agreeing(900, 4), agreeing(900, 4, seed=1)[0] % 2
    monitor = Monitor(window=ii.Sliding(500), challengers="n", measures=["nmi"])
    for key, values in enumerate(zip(true, pred, new + 2 * (true == 0), strict=True)):
        for names in order:
            y, c, n = (x if name in names else None for name, x in zip("ycn", values, strict=True))
            monitor.update(y, c, id=key, features={"n": n})
        monitor = Monitor.from_bytes(monitor.to_bytes()) if key == 700 else monitor
    snapshot, own = monitor.snapshot(), (new + 2 * (true == 0))[-500:]
    assert [snapshot[key] for key in ("rows", "skipped", "pending", "duplicates")] == [900, 0, 0, 0]
    assert snapshot["challengers"]["n"]["scores"]["nmi"] == pytest.approx(nmi(true[-500:], own))
    assert snapshot["challengers"]["n"]["agreement"]["nmi"] == pytest.approx(nmi(pred[-500:], own))


def test_a_prediction_that_is_replaced_gets_a_note(caplog):
    (monitor := Monitor()).update_many(None, [1, 2, 3], id=["a"] * 3)
    assert monitor.snapshot()["duplicates"] == 2
    (message,) = caplog.messages
    assert "replaces the earlier one" in message


def test_a_whole_number_is_one_id_however_it_is_spelled(log):
    append(log, *(f'{{"id": {n}, "c": 1}}\n' for n in (7, 8, 90)))
    append(log, *(f'{{"id": {n}, "y": 1}}\n' for n in ("7.0", '"8"', "90.00", "7.5")))
    (result,) = readings("watch", log, *COLUMNS, "--id", "id", "--once")
    assert (result["rows"], result["pending"]) == (3, 1)


def test_time_while_no_monitor_ran_does_not_count_against_a_join():
    monitor = Monitor(join_timeout=timedelta(seconds=0.5))
    monitor.update_many(None, [0, 1], id=[0, 1])
    saved = monitor.to_bytes()
    time.sleep(0.6)
    for each, rows in ((monitor, 0), (Monitor.from_bytes(saved), 2)):
        each.update_many([0, 1], None, id=[0, 1])
        assert each.snapshot()["rows"] == rows


@pytest.mark.parametrize("form", ["table", "csv", "json"])
def test_labels_that_all_came_too_late_are_in_the_result(log, form):
    halves = [
        {"id": n, key: n % 3, "t": 1.7e9 + n + late}
        for key, late in (("c", 0), ("y", 86_400))
        for n in range(300)
    ]
    append(log, *(json.dumps(each) + "\n" for each in halves))
    result = run("watch", log, *COLUMNS, "--id", "id", "--time", "t", "--once", "--format", form)
    assert "unmatched" in result.stdout
    assert "300" in result.stdout
    assert ("raise that to 2d" if form != "csv" else "attention") in result.stdout
