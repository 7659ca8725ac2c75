import subprocess
from datetime import timedelta

import numpy as np
import pytest
from prometheus_client import generate_latest
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

import incremental_info as ii
from incremental_info.monitor import Monitor
from tests.helpers.running import write_csv
from tests.helpers.streams import agreeing
from tests.helpers.watching import watching

TRUE, PRED = agreeing(3000, 4)
NEW = np.where(np.arange(3000) % 3, PRED, TRUE)
SITE = np.array(["fr", None, "de"], object)[np.arange(3000) % 7 % 3]


def nmi(true, pred):
    return pytest.approx(normalized_mutual_info_score(true, pred), abs=1e-12)


def assert_is_right(snapshot, rows=slice(None)):
    true, pred, new, site = TRUE[rows], PRED[rows], NEW[rows], SITE[rows]
    assert snapshot["scores"]["nmi"] == nmi(true, pred)
    assert {x["group"]: (x["total"], x["scores"]["nmi"]) for x in snapshot["groups"]} == {
        key: ((site == key).sum(), nmi(true[site == key], pred[site == key])) for key in set(SITE)
    }
    challenger = snapshot["challengers"]["new"]
    assert challenger["scores"]["nmi"] == nmi(true, new)
    ari = pytest.approx(adjusted_rand_score(pred, new))
    assert challenger["agreement"] == {"nmi": nmi(pred, new), "ari": ari}


def test_groups_and_challengers_in_a_window_by_time():
    monitor = Monitor(by="site", challengers=["new"], window=ii.Sliding(timedelta(seconds=1000)))
    monitor.update_many(TRUE, PRED, t=np.arange(3000), features={"site": SITE, "new": NEW})
    assert_is_right(monitor.snapshot(), slice(2000, None))
    monitor.advance(9000)
    snapshot = monitor.snapshot()
    assert (snapshot["groups"], snapshot["challengers"]["new"]["scores"]["nmi"]) == ([], None)


def test_they_wait_with_the_prediction_and_outlast_a_restart():
    monitor, ids = Monitor(by="site", challengers=["new"]), np.arange(3000)
    monitor.update_many(TRUE[:500], None, id=ids[:500])
    monitor.update_many(None, PRED, id=ids, features={"site": SITE, "new": NEW})
    monitor = Monitor.from_bytes(monitor.to_bytes())
    for id in range(500, 3000):
        monitor.update(TRUE[id], None, id=id)
    assert_is_right(monitor.snapshot())


def test_without_labels_there_is_still_agreement():
    monitor = Monitor(labelled=False, by="site", challengers=["new"])
    monitor.update_many(None, PRED, features={"site": SITE, "new": NEW})
    snapshot = monitor.snapshot()
    assert snapshot["challengers"]["new"]["agreement"]["nmi"] == nmi(PRED, NEW)
    assert [list(group["scores"]) for group in snapshot["groups"]] == [["entropy_pred"]] * 3


def test_watch_takes_by_and_several_predictions(tmp_path):
    rows = zip(TRUE, PRED, NEW, [site or "" for site in SITE], strict=True)
    log = write_csv(tmp_path / "log.csv", ["y", "c", "new", "site"], rows)
    with watching(log, "--true", "y", "--pred", "c", "--pred", "new", "--by", "site") as watch:
        assert_is_right(watch.until(rows=3000))


def test_ids_are_pooled_and_do_not_flood_prometheus(caplog, need):
    monitor, (true, pred) = (
        Monitor(by="id", challengers="new", measures=["nmi"]),
        agreeing(30_000, 4),
    )
    keys = [1, "1", None, "(missing)"] * 5 + [f'"{n}\n' for n in range(29_980)]
    monitor.update_many(true, pred, features={"id": keys, "new": true})
    groups = {group["group"]: group["total"] for group in monitor.snapshot()["groups"]}
    assert (len(groups), sum(groups.values()), groups["(other groups)"]) == (10_001, 30_000, 19_984)
    assert "pooled" in caplog.text
    text = generate_latest(monitor).decode()
    subprocess.run([need("promtool"), "check", "metrics"], input=text, text=True, check=True)
    series = [line.rsplit(" ", 1)[0] for line in text.splitlines() if not line.startswith("#")]
    assert len(set(series)) == len(series) < 700
    assert sum(each.startswith("incremental_info_nmi{") for each in series) == 1


def test_a_challenger_that_has_stopped_keeps_no_old_score():
    monitor = Monitor(challengers=["new"], window=ii.Sliding(1000))
    monitor.update_many(TRUE, PRED, features={"new": TRUE})
    for total, score in ((500, 1), (0, None)):
        monitor.update_many(TRUE[:500], PRED[:500], features={"new": [None] * 500})
        challenger = monitor.snapshot()["challengers"]["new"]
        assert (challenger["total"], challenger["scores"]["nmi"]) == (total, score)


@pytest.mark.parametrize("odd_one", [np.nan, None, 1, 2.5, "n"])
def test_booleans_are_the_same_groups_in_any_company(odd_one):
    keys, whole, in_parts = [True, False] * 50 + [odd_one], Monitor(by="k"), Monitor(by="k")
    whole.update_many(TRUE[:101], PRED[:101], features={"k": keys})
    for part in (slice(60), slice(60, 101)):
        in_parts.update_many(TRUE[part], PRED[part], features={"k": keys[part]})
    assert whole.snapshot()["groups"] == in_parts.snapshot()["groups"]
    assert len(whole.snapshot()["groups"]) == len(set(keys))
