"""'All is well' has to be earned, and one fault is one incident."""

import json
from datetime import timedelta

import numpy as np
import pytest
from prometheus_client import CollectorRegistry
from sklearn.metrics import adjusted_mutual_info_score

import incremental_info as ii
from incremental_info._core.detectors.blocks import score_blocks
from incremental_info.monitor import Monitor
from tests.helpers import stories
from tests.helpers.cutting import fed, lasting
from tests.helpers.running import run, write_csv
from tests.helpers.streams import clustered, stream
from tests.helpers.watching import COLUMNS

MIDNIGHT = 1_704_067_200
WINDOWS = [None, ii.Sliding(50), ii.Sliding(100_000), ii.Fading(300)]


def verdict(monitor):
    found = monitor.snapshot()["verdict"]
    return found["state"], [concern["kind"] for concern in found["concerns"]]


def first_concern(monitor):
    return monitor.snapshot()["verdict"]["concerns"][0]


def incidents(monitor):
    events = (x for x in monitor.events() if x["kind"] in ("opened", "resolved", "reset"))
    return [x["concern"]["kind"] if x["kind"] == "opened" else x["kind"] for x in events]


@pytest.mark.parametrize("k", [2, 10, 600])
def test_a_block_has_the_ami_that_scikit_learn_gives(k):
    true, pred = clustered((3000, 0.7), k=k)
    cells, codes = np.unique(true * k + pred, return_inverse=True)
    sides = (np.unique(side, return_inverse=True)[1] for side in np.divmod(cells, k))
    ends, scores = score_blocks(codes, *sides)
    blocks = list(zip(np.split(true, ends), np.split(pred, ends), strict=True))[:-1]
    assert scores == pytest.approx([adjusted_mutual_info_score(*each) for each in blocks], abs=1e-9)
    assert (ends[0] == 100) == (k < 600)


@pytest.mark.parametrize("name", stories.WELL)
def test_a_healthy_story_has_no_fall(name):
    told = stories.story(name, *stories.table("digits"))
    assert stories.drops_reported(fed(told.true, told.pred)) == []


@pytest.mark.parametrize("name", stories.WORSE)
def test_a_fall_is_told(name):
    told = stories.story(name, *stories.table("segments"))
    monitor, longest = fed(told.true, told.pred), (len(told.true) - told.worse_from) / 4
    delays = [
        row - told.worse_from for row in stories.drops_reported(monitor) if row > told.worse_from
    ]
    assert 0 < delays[0] < (longest if "decay" in name else 700)
    assert verdict(monitor)[0] == "attention"


@pytest.mark.parametrize("window", WINDOWS, ids=str)
@pytest.mark.parametrize("k", [2, 30, 600])
def test_one_fault_is_one_incident_that_ends_with_it(k, window):
    true, pred = clustered((20_000, 0.9), (4000, 0.55), (8000, 0.9), k=k)
    monitor = fed(true[:2000], pred[:2000], window=window)
    assert verdict(monitor) == ("ok", [])
    monitor.update_many(true[2000:23_000], pred[2000:23_000])
    monitor = Monitor.from_bytes(monitor.to_bytes())
    assert first_concern(monitor)["kind"] == "quality_fell"
    assert abs(first_concern(monitor)["began"] - 20_000) < 400
    monitor.update_many(true[23_000:], pred[23_000:])
    assert (verdict(monitor), incidents(monitor)) == (("ok", []), ["quality_fell", "resolved"])


@pytest.mark.parametrize("k", [2, 10, 600])
@pytest.mark.parametrize(
    "stages",
    [[(2000, 0)], [(150, 0.9), (6000, 0)], [(1500, 0.9), (1500, 0)], [(300_000, 0.9), (2000, 0)]],
)
def test_a_random_model_is_at_chance(stages, k):
    assert verdict(fed(*clustered(*stages, k=k)))[1][0] == "chance"


@pytest.mark.parametrize("k", [2, 10])
def test_runs_of_like_rows_do_not_pass_for_skill_or_for_chance(k):
    for right, state in ((0, "attention"), (0.8, "ok")):
        for seed in range(4):
            true, pred = (each.repeat(8) for each in clustered((1000, right), k=k, seed=seed))
            assert verdict(fed(true, pred))[0] == state


def test_a_model_at_chance_that_then_learns_is_well():
    monitor = fed(*clustered((3000, 0), (20_000, np.linspace(0, 0.9, 20_000))))
    assert (verdict(monitor), incidents(monitor)) == (("ok", []), ["chance", "resolved"])


@pytest.mark.parametrize("labelled", [True, False])
def test_everything_in_one_cluster(labelled):
    true, pred = clustered((12_000, 0.9))
    pred[4000:6000] = 3
    monitor = fed(true[:5000] if labelled else None, pred[:5000])
    assert (first_concern(monitor)["kind"], abs(first_concern(monitor)["began"] - 4000) < 120) == (
        "chance",
        True,
    )
    monitor.update_many(true[5000:], pred[5000:])
    assert verdict(monitor) == ("ok" if labelled else "unmeasured", [])


def test_only_a_measured_and_current_quality_is_ok():
    true, pred = clustered((3000, 0.9))
    assert verdict(Monitor()) == verdict(fed(true[:4], pred[:4], drift=[])) == ("learning", [])
    assert verdict(fed(None, pred)) == ("unmeasured", [])
    assert verdict(fed(true, pred * 0)) == ("attention", ["chance"])
    assert "second class" in fed(true * 0, pred).snapshot()["verdict"]["text"]
    monitor = fed(true, pred, t=np.arange(3000), window=ii.Sliding(timedelta(hours=1)))
    assert verdict(monitor) == ("ok", [])
    monitor.advance(10_000)
    assert verdict(monitor) == ("learning", [])


def test_a_tenth_that_lasts_is_told():
    monitor = fed(*clustered((30_000, 0.9), (30_000, 0.85)))
    assert incidents(monitor) == ["quality_fell"]
    assert abs(first_concern(monitor)["began"] - 30_000) < 1500


def test_a_nightly_dip_is_an_incident_each_time():
    monitor = fed(*clustered(*[(9000, 0.9), (1000, 0.6)] * 6, (2000, 0.9)))
    assert incidents(monitor) == ["quality_fell", "resolved"] * 6


def test_a_reset_accepts_the_present_but_not_chance():
    true, pred = clustered((8000, 0.9), (8000, 0.6), (3000, 0.3), (3000, 0))
    x = np.random.default_rng(0).normal(np.arange(22_000) > 8000)
    monitor = Monitor(drift=["x"])

    def feed(start, end):
        monitor.update_many(true[start:end], pred[start:end], features={"x": x[start:end]})
        return verdict(monitor)

    assert {"quality_fell", "drift"} <= set(feed(0, 11_000)[1])
    monitor.reset_reference()
    assert feed(11_000, 16_000) == ("ok", [])
    assert set(incidents(monitor)[incidents(monitor).index("reset") + 1 :]) == {"resolved"}
    assert feed(16_000, 19_000)[1][0] == "quality_fell"
    feed(19_000, 22_000)
    monitor.reset_reference()
    assert verdict(monitor) == ("attention", ["chance"])


@pytest.mark.parametrize("renumbered", [False, True])
@pytest.mark.parametrize("right", [0.9, 0.5])
def test_few_late_labels(right, renumbered):
    true, pred = clustered((60_000, 0.9), (30_000, right))
    pred[40_000:] = (pred[40_000:] + renumbered) % 10
    random, ids = np.random.default_rng(0), np.arange(90_000)
    labelled = ids[random.random(90_000) < 0.1]
    order = np.argsort(np.append(ids, labelled + random.uniform(1, 15_000, len(labelled))))
    halves = np.append([None] * 90_000, true[labelled]), np.append(pred, [None] * len(labelled))
    monitor = Monitor()
    monitor.update_many(*(x[order] for x in halves), id=np.append(ids, labelled)[order])
    assert (len(stories.drops_reported(monitor)), verdict(monitor)[0]) == (
        (1, "attention") if right < 0.9 else (0, "ok")
    )


def test_weights_have_their_say():
    true, pred = clustered((30_000, 0.9))
    weights = np.where(np.arange(30_000) % 10, 1, 30)
    assert verdict(fed(true, pred, w=weights)) == ("ok", [])
    pred[20_000::10] = 0
    assert verdict(fed(true, pred, w=weights))[0] == "attention"
    classes, clusters = np.divmod(np.arange(30_000) % 25, 5)
    assert verdict(fed(classes, clusters, w=np.where(classes == clusters, 90, 2))) == ("ok", [])


def test_a_fall_is_dated_to_its_start():
    true, pred = clustered((51_600, 0.9), (28_000, 0.84))
    monitor = fed(true, pred, t=MIDNIGHT + np.arange(len(true)))
    concern = first_concern(monitor)
    assert concern["began_time"] == MIDNIGHT + concern["began"] - 1
    assert abs(concern["began"] - 51_600) < 1200
    assert "at about 2024-01-01 14:" in concern["text"]


def test_a_column_that_came_partly_back_is_dated_to_when_it_left():
    shift = np.repeat([0, 1.5, 0.7], [5000, 8000, 7000])
    monitor = fed(
        None, [0] * 20_000, columns={"x": np.random.default_rng(0).normal(shift)}, drift="x"
    )
    assert (verdict(monitor), incidents(monitor)) == (("attention", ["drift"]), ["drift"])
    assert abs(first_concern(monitor)["began"] - 5000) < 50


@pytest.mark.parametrize(
    "kind", ["Independent", "Repeats, 90%", "Sensor, 0.99", "Cycle of 5,000", "Bursts"]
)
def test_a_column_drifts_only_beyond_its_own_habits(kind):
    monitor = fed(None, stream(kind, 100_000))
    # The first long burst is not yet a habit.
    assert [x for x in monitor.events() if x["kind"] == "opened" and x["row"] > 10_000] == []
    assert verdict(monitor)[1] == []
    monitor.update_many(None, stream(kind, 30_000, seed=1, change_at=0, nats=1))
    assert "drift" in verdict(monitor)[1]


def test_a_creeping_column_is_a_concern():
    x = np.random.default_rng(0).normal(np.linspace(0, 0.5, 300_000))
    assert verdict(fed(None, [0] * 300_000, columns={"x": x}, drift="x")) == (
        "attention",
        ["drift"],
    )


def test_a_merge_is_a_concern_for_a_while_and_its_undoing_is_none():
    true, pred = clustered((30_000, 0.9), k=20)
    merged = np.where(pred == 4, 2, pred)
    monitor = fed(true[:12_000], np.append(pred[:10_000], merged[10_000:12_000]))
    assert "classes 2 and 4 merged" in json.dumps(monitor.snapshot()["verdict"])
    monitor.update_many(true[12_000:15_000], pred[12_000:15_000])
    assert verdict(monitor) == ("ok", [])


@pytest.mark.parametrize("window", [None, ii.Sliding(timedelta(minutes=10))], ids=str)
def test_the_verdict_follows_from_the_rows_however_they_are_cut(window):
    true, pred = clustered((1500, 0.9), (3000, 0.5), (3000, 0.9), (2500, 0), (4000, 0.9))
    pred[8000:8600], rows, found = 1, np.arange(14_000), []
    x, t = np.random.default_rng(0).normal(rows // 1700 % 3 == 1), MIDNIGHT + rows**1.1
    for size in (14_000, 1777, 53):
        monitor = Monitor(window=window, drift="x")
        for part in (slice(start, start + size) for start in range(0, 14_000, size)):
            monitor.update_many(true[part], pred[part], t=t[part], features={"x": x[part]})
            monitor = Monitor.from_bytes(monitor.to_bytes()) if size == 1777 else monitor
        found.append((lasting(monitor), monitor.events()))
    assert {"quality_fell", "chance"} <= set(incidents(monitor))
    assert found[0] == found[1] == found[2]


def test_prometheus_and_the_terminal_show_it(tmp_path):
    true, pred = clustered((3000, 0.9), (2000, 0.4))
    (registry := CollectorRegistry()).register(fed(true, pred))
    for name, label, wanted in (
        ("state", "state", "attention"),
        ("concern", "kind", "quality_fell"),
    ):
        assert (
            registry.get_sample_value(
                f"incremental_info_{name}", {"stream": "stream", label: wanted}
            )
            == 1
        )
    assert (
        registry.get_sample_value("incremental_info_state", {"stream": "stream", "state": "ok"})
        == 0
    )
    for rows, code, text in ((3000, 0, "All was well"), (5000, 3, "Quality dropped")):
        log = write_csv(tmp_path / "log.csv", "yc", zip(true[:rows], pred[:rows], strict=True))
        result = run("watch", log, *COLUMNS, "--once", "--fail-on-concern")
        assert (result.exit_code, text in result.stdout) == (code, True)


def test_a_model_at_chance_is_never_a_habit():
    monitor = fed(*clustered((4000, 0.9), *[(6000, 0.9), (3000, 0)] * 3))
    assert verdict(monitor) == ("attention", ["chance", "quality_fell"])


def test_a_fault_that_comes_and_goes_stays_one_incident():
    told = incidents(fed(*clustered((10_000, 0.9), *[(400, 0), (400, 0.9)] * 30)))
    assert told.count("resolved") <= 1
    assert 1 <= len(told) <= 5


def test_a_fall_just_after_a_reset_is_held_against_the_level_at_the_reset():
    (monitor := fed(*clustered((10_000, 0.9)))).reset_reference()
    monitor.update_many(*clustered((5000, 0.4), seed=1))
    assert verdict(monitor) == ("attention", ["quality_fell"])


def test_a_label_that_is_stuck_is_a_concern_but_a_run_of_one_class_is_not():
    true, pred = clustered((30_000, 0.9))
    stuck = np.where(np.arange(30_000) < 10_000, true, 3)
    assert (len(incidents(monitor := fed(stuck, pred))), verdict(monitor)[0]) == (1, "attention")
    assert stories.drops_reported(fed(stuck, np.where(pred == true, stuck, pred))) == []


def test_a_class_that_comes_to_dominate_is_no_fall():
    true, pred = clustered((14_000, 0.9))
    crowded = np.where((np.arange(14_000) > 10_000) & (np.arange(14_000) % 10 > 0), 3, true)
    assert stories.drops_reported(fed(crowded, np.where(pred == true, crowded, pred))) == []


def test_labels_that_thin_out_are_a_warning_until_that_is_accepted():
    monitor, (true, pred) = Monitor(join_timeout=2000), clustered((10_000, 0.9))
    for ids in np.split(np.arange(10_000), 20):
        monitor.update_many(None, pred[ids], id=ids)
        labelled = ids if ids[0] < 5000 else ids[:1]
        monitor.update_many(true[labelled], None, id=labelled)
    assert [each["kind"] for each in monitor.snapshot()["warnings"]] == ["labels_scarce"]
    monitor.reset_reference()
    assert monitor.snapshot()["warnings"] == []


@pytest.mark.parametrize("cuts", [1, 13])
def test_a_score_that_zero_weights_have_frozen_is_a_warning(cuts):
    monitor, (true, pred) = Monitor(), clustered((6500, 0.9))
    for rows in np.split(np.arange(6500), cuts):
        monitor.update_many(true[rows], pred[rows], w=(rows < 5000) * (rows % 2))
    assert "1,500 predictions are noise or weigh 0" in first_concern(monitor)["text"]
    assert [(each["kind"], each["row"]) for each in monitor.events()] == [("warning", 6000)]
    monitor.update(true[0], pred[0])
    assert monitor.snapshot()["verdict"]["state"] == "ok"


def test_a_column_of_rare_labels_that_are_all_replaced_has_drifted():
    x = np.random.default_rng(0).integers(5000, size=20_000) + np.repeat([0, 5000], [15_000, 5000])
    monitor = fed(None, [0] * 20_000, columns={"x": np.char.add("u", x.astype(str))}, drift="x")
    assert incidents(monitor) == ["drift"]
    assert "100% of its values are not in the reference" in first_concern(monitor)["text"]


def test_it_says_so_while_a_long_first_window_leaves_drift_unjudged():
    monitor = fed(*clustered((5000, 0.9)), window=ii.Sliding(50_000))
    assert "only once its first window is complete" in monitor.snapshot()["verdict"]["text"]


@pytest.mark.parametrize("seed", range(3))
def test_more_noise_is_no_merge(seed):
    alarms = fed(*clustered((10_000, 0.9), (5000, 0.4), seed=seed)).snapshot()["alarms"]
    assert [alarm["merged"] for alarm in alarms] == [[]]
