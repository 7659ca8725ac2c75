"""`compare`, and `score` with intervals, blame, noise, groups, models and periods."""

import csv
import io
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_mutual_info_score, normalized_mutual_info_score

import incremental_info as ii
from tests.helpers.running import readings, refusal, run
from tests.helpers.streams import agreeing

ROWS = 6000
MIDNIGHT = 1_704_067_200


@pytest.fixture(scope="module")
def frame():
    random, (y, a) = np.random.default_rng(1), agreeing(ROWS, 5)
    site = random.choice(["north", "=south", "", "east"], ROWS)
    a = np.where(site == "east", random.integers(5, size=ROWS), a)
    better, noisy = (np.where(random.random(ROWS) < 0.2, other, a) for other in (y, -1))
    columns = {"y": y, "a": a, "b": better, "same": a + 7, "noisy": noisy, "site": site}
    return pd.DataFrame({**columns, "t": MIDNIGHT + 60 * np.arange(ROWS), "w": 1 + y % 2})


@pytest.fixture(scope="module")
def log(frame, tmp_path_factory):
    frame.to_csv(path := tmp_path_factory.mktemp("decisions") / "log.csv", index=False)
    return path, "--true", "y"


def nmi(rows, column="a"):
    return pytest.approx(normalized_mutual_info_score(rows.y, rows[column]), abs=1e-12)


def test_compare_ends_in_a_verdict(log, frame):
    first, second = readings("compare", *log, "--pred", "a", "--pred", "b")
    expected = ii.compare(frame.y, {"a": frame.a, "b": frame.b})[1]
    assert first["score"] == pytest.approx(adjusted_mutual_info_score(frame.y, frame.a))
    assert second == pytest.approx(expected, abs=0.005)
    for options, verdict in {
        "--pred a --pred b": f"b is better than a by {expected['difference']:.4f} in ami",
        "--pred b --pred a --measure variation_of_info": "b is better than a by",
        "--pred a --pred same": "These rows cannot tell same from a",
        "--pred a --pred same --pred b": "b, the best of the rest, is better than a",
        "--pred a --pred t --measure nmi": "These rows cannot tell which is better, as there are",
    }.items():
        assert run("compare", *log, *options.split()).stdout.splitlines()[-1].startswith(verdict)
    assert "is better than t" in run("compare", *log, "--pred", "t", "--pred", "b").stdout
    assert "twice" in refusal("compare", *log, "--pred", "a")


def test_intervals_and_blame_are_the_librarys(log, frame):
    table, options = ii.Contingency(), ("--pred", "a", "--interval", "--explain")
    table.update_many(frame.y.astype(str), frame.a.astype(str))
    (reading,) = readings("score", *log, *options, "--base", "2")
    expected = asdict(table.estimate("mutual_info", base=2))
    assert {
        "score": reading["scores"]["mutual_info"],
        **reading["intervals"]["mutual_info"],
    } == expected
    assert (reading["by_class"], reading["by_cluster"]) == (
        table.breakdown(),
        table.breakdown("pred"),
    )
    text = run("score", *log, *options, "--window", "20").stdout
    assert "too few rows" in text
    assert "by cluster" in text
    assert "too few errors" in run("score", *log, "--pred", "y", "--interval").stdout
    assert "whole counts" in refusal("score", *log, *options, "--half-life", "50")


def test_noise_is_left_out_of_the_window(log, frame):
    options = "--pred", "noisy", "--noise=-1", "--window", "1000", "--check"
    (reading,), kept = readings("score", *log, *options), frame[-1000:].query("noisy >= 0")
    assert (reading["scores"]["nmi"], reading["coverage"]) == (nmi(kept, "noisy"), len(kept) / 1000)
    assert "no prediction is '-1'" in run("score", *log, "--pred", "a", "--noise=-1").stderr


@pytest.mark.parametrize(
    "window",
    ["", "--window 300", "--window 1d --time t", "--half-life 90", "--half-life 5h --time t"],
)
def test_groups_and_models_pass_the_check(log, frame, window):
    options = "--pred", "a", "--pred", "b", "--by", "site", "--check", *window.split()
    found = readings("score", *log, *options)
    assert [each["model"] for each in found] == ["a", "b"] * 4
    assert found[0]["group"] == "east"
    assert len(readings("score", *log, *options, "--weight", "w", "--every", "2000")) == 24
    rows = frame[-1440:] if "1d" in window else frame
    for each in found if "half" not in window else ():
        own = rows[rows.site == (each["group"] or "")][-300 if "300" in window else 0 :]
        assert (each["total"], each["scores"]["nmi"]) == (len(own), nmi(own, each["model"]))


def test_groups_in_a_table_and_a_spreadsheet(log):
    options = "--pred", "a", "--by", "site", "--interval"
    lines = run("score", *log, *options).stdout.splitlines()
    assert lines[3].startswith("east")
    assert any(line.startswith("(missing)") for line in lines)
    rows = list(csv.DictReader(io.StringIO(run("score", *log, *options, "--format", "csv").stdout)))
    assert {row["group"] for row in rows} == {"north", "'=south", "", "east"}
    assert all(float(row["nmi_low"]) <= float(row["nmi_high"]) for row in rows)


def test_a_group_that_chance_flatters_is_named(tmp_path):
    (y, a), noise = agreeing(6000, 30), agreeing(6000, 30, seed=1)[0]
    site = np.where(np.arange(6000) < 64, "broken", "ok")
    pd.DataFrame({"y": y, "a": np.where(site == "ok", a, noise), "site": site}).to_csv(
        tmp_path / "f"
    )
    said = run("score", tmp_path / "f", "--true", "y", "--pred", "a", "--by", "site").stderr
    assert "much of the NMI of 'broken', which" in said


def test_a_challenger_is_scored_on_the_rows_that_both_predicted(tmp_path):
    (path := tmp_path / "gaps.csv").write_text("y,a,b\n0,0,\n1,,1\n1,1,1\n,0,0\n0,0,\n")
    found = readings("score", path, "--true", "y", "--pred", "a", "--pred", "b")
    assert [(each["rows"], each["skipped"]) for each in found] == [(3, 2), (1, 4)]


@pytest.mark.parametrize("window", ["--window 1h", "--half-life 1min", "--window 1h --by site"])
def test_a_model_that_has_stopped_keeps_no_old_score(frame, tmp_path, window):
    frame.assign(b=frame.b.astype(str).where(frame.index < 1000)).to_csv(path := tmp_path / "f")
    options = f"--true y --pred a --pred b --time t --check {window}".split()
    scored = [x["model"] for x in readings("score", path, *options) if x["scores"]["nmi"]]
    assert set(scored) == {"a"}


def test_a_file_with_the_newest_row_first_gets_a_notice(frame, tmp_path):
    options = tmp_path / "f", "--true", "y", "--pred", "a", "--time", "t", "--plot"
    for step in (1, -1):
        frame[::step].to_csv(tmp_path / "f")
        said = run("score", *options, tmp_path / "plot.svg").stderr
        assert ("run backwards" in said) == (step < 0)


@pytest.mark.parametrize(
    "options", ["--by site", "--pred b", "--by site --pred b --window 3d --time t"]
)
def test_shards_of_groups_and_models_merge(log, frame, tmp_path, options):
    options, states = ["--pred", "a", *options.split()], [tmp_path / "0", tmp_path / "1"]
    for start, state in enumerate(states):
        frame[start::2].to_csv(tmp_path / "shard.csv", index=False)
        readings("score", tmp_path / "shard.csv", *log[1:], *options, "--save", state)
    merged, whole = readings("merge", *states), readings("score", *log, *options)
    assert [(x.get("group"), x["scores"]["nmi"]) for x in merged] == [
        (x.get("group"), x["scores"]["nmi"]) for x in whole
    ]
    readings("score", *log, "--pred", "a", "--save", states[1])
    assert "first state" in refusal("merge", *states)


def test_a_reading_for_each_period(frame, tmp_path):
    day = (frame.t - MIDNIGHT) // 86_400
    frame[day != 2].to_csv(path := tmp_path / "gap.csv", index=False)
    options = path, "--true", "y", "--pred", "a", "--time", "t", "--every", "1d"
    found = readings("score", *options, "--window", "1d", "--check")
    assert [each["time"] for each in found] == [MIDNIGHT + 86_400 * n for n in range(5)]
    expected = [nmi(frame[day == 0]), nmi(frame[day == 1]), None, nmi(frame[day == 3])]
    assert [each["scores"]["nmi"] for each in found] == [*expected, nmi(frame[day == 4])]
    local = run("score", *options, "--timezone", "America/New_York").stdout
    assert "2023-12-31T00:00:00-05:00" in local
    frame[::-1].to_csv(path, index=False)
    assert "sort the file by time" in run("score", *options).stderr
    assert "--time" in refusal("score", *options[:5], "--every", "1d")
