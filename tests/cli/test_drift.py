from collections import Counter

import numpy as np
import pandas as pd
import pytest
import scipy.stats

from incremental_info._bins import Bins
from incremental_info._profiling.binner import bin_names
from tests.helpers.running import readings, refusal, run, start, strict, write_csv


def frame(seed, shift=0.0, rows=2000):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": [f"row{seed}-{n}" for n in range(rows)],
            "number": seed * rows + np.arange(rows),
            "steady": random.normal(size=rows).round(3),
            "price": random.normal(shift, size=rows).round(3),
            "grade": random.integers(4, size=rows),
            "site": random.choice(["=a", "b"], rows, p=[0.5 + shift / 8, 0.5 - shift / 8]),
        }
    )


@pytest.fixture
def files(tmp_path):
    frame(1, shift=1).to_csv(tmp_path / "now.csv", index=False)
    frame(0).to_csv(tmp_path / "before.csv", index=False)
    return tmp_path / "now.csv", "--reference", tmp_path / "before.csv"


def test_columns_are_ranked_and_judged(files):
    results = readings("drift", *files, "--pseudocount", 0)
    assert [(r["column"], r["more_than_chance"]) for r in results[:2]] == [
        ("price", True),
        ("site", True),
    ]
    assert {r["column"] for r in results if not r["more_than_chance"]} == {"steady", "grade"}
    assert results[0]["moved"][0]["label"].startswith(">= 1.2")
    sites = [[Counter(frame(n, n).site)[x] for x in ("=a", "b")] for n in (1, 0)]
    assert results[1]["scores"]["kl"] == pytest.approx(scipy.stats.entropy(*sites))
    test = scipy.stats.chi2_contingency(sites, correction=False)
    assert results[1]["p_value"] == pytest.approx(test.pvalue, abs=0, rel=1e-9)
    assert "like an id" in run("drift", *files).stderr
    assert ",'=a: " in run("drift", *files, "--format", "csv").stdout


def test_formats_and_spellings_meet(tmp_path, files):
    expected = readings("drift", *files)
    other = frame(1, shift=1).rename(columns=str.upper).astype({"GRADE": float})
    other.to_parquet(tmp_path / "now.parquet")
    other.to_json(tmp_path / "now.jsonl", orient="records", lines=True)
    other.to_csv(tmp_path / "now.txt", sep=";", decimal=",", index=False)
    for name in ("now.parquet", "now.jsonl", "now.txt"):
        assert readings("drift", tmp_path / name, *files[1:]) == expected
    with start("drift", files[0], "--reference", "-", "--format", "json") as process:
        output, _ = process.communicate(files[2].read_text())
    assert [strict(line) for line in output.splitlines()] == expected


def test_unseen_and_empty_values(tmp_path):
    before = write_csv(tmp_path / "a.csv", "xy", [("a", 1), ("a", 2)])
    now = write_csv(tmp_path / "b.csv", "xy", [("new", 1), ("a", "NA"), ("", 1)])
    found = readings("drift", now, "--reference", before, "--pseudocount", 0)
    x, y = sorted(found, key=lambda result: result["column"])
    assert (x["scores"]["kl"], x["unseen"], x["skipped"], y["skipped"]) == ("Infinity", 2 / 3, 1, 1)
    assert (x["rows"], x["missing"], x["reference_missing"]) == (2, 1 / 3, 0)
    assert "no column 'z'" in refusal("drift", now, "--reference", before, "--columns", "z")


def test_spellings_that_would_pass_for_drift_get_a_notice(tmp_path):
    before = write_csv(tmp_path / "a.csv", "xy", [("\xe9", 1), ("b", 2)])
    now = write_csv(tmp_path / "b.csv", "xy", [("e\u0301", "$1"), ("b", 2)])
    notices = run("drift", now, "--reference", before).stderr
    assert "different labels" in notices
    assert "'$1' count as text" in notices


def test_bins_have_readable_names():
    bins = Bins.from_quantiles([0] * 50 + list(range(1, 51)), 5)
    assert bin_names(bins.edges) == ["< 0", "0", "(0, 17.33)", "[17.33, 33.67)", ">= 33.67"]
    assert bin_names([1.00001, 1.00002])[1] == "[1.00001, 1.00002)"
    codes = [2, np.nextafter(2, 3), 1234567, np.nextafter(1234567, 2e6)]
    assert bin_names(map(float, codes)) == ["< 2", "2", "(2, 1234567)", "1234567", "> 1234567"]


def test_times_in_parquet_meet_those_in_a_csv(tmp_path):
    times = pd.DataFrame({"hour": pd.to_datetime(["2024-01-01 10:00", "2024-01-01 11:00"] * 50)})
    times.to_csv(now := tmp_path / "now.csv", index=False)
    times.to_parquet(before := tmp_path / "before.parquet")
    arguments = "drift", now, "--reference", before, "--columns", "hour"
    assert readings(*arguments)[0]["scores"]["js"] == 0
    now.write_text(now.read_text().replace(" ", "T"))
    assert "spell them alike" in run(*arguments).stderr


def test_codes_too_long_for_a_float_stay_apart(tmp_path):
    first, second = [10**17 + 1], [10**17 + 2]
    now = write_csv(tmp_path / "now.csv", ["code"], [first] * 90 + [second] * 10)
    before = write_csv(tmp_path / "before.csv", ["code"], [first] * 10 + [second] * 90)
    (result,) = readings("drift", now, "--reference", before, "--pseudocount", 0)
    assert result["scores"]["kl"] == pytest.approx(scipy.stats.entropy([9, 1], [1, 9]))


@pytest.mark.parametrize(
    ("top", "names"),
    [
        ("Exported Jan 5, 2024\nsite,grade\n", {"site", "grade"}),
        ("Date:,2024-01-05\n,\nsite,grade\n", {"site", "grade"}),
        ("site,2024\na,NA\n", {"site", "2024"}),
    ],
)
def test_a_title_as_wide_as_the_table_is_no_header(tmp_path, top, names):
    (path := tmp_path / "titled.csv").write_text(top + "a,1\nb,2\n" * 9)
    assert {each["column"] for each in readings("drift", path, "--reference", path)} == names


def test_nested_json_counts_by_its_fields(tmp_path):
    (path := tmp_path / "nested.jsonl").write_text('{"site": "a", "more": {"x": 1}}\n' * 9)
    results = readings("drift", path, "--reference", path)
    assert [each["column"] for each in results] == ["more.x", "site"]
    assert "'more'" in refusal("drift", path, "--reference", path, "--columns", "more")


def compared(tmp_path, now, before, *options):
    pd.DataFrame(now).to_csv(tmp_path / "now.csv", index=False)
    pd.DataFrame(before).to_csv(tmp_path / "before.csv", index=False)
    arguments = "drift", tmp_path / "now.csv", "--reference", tmp_path / "before.csv", *options
    result = run(*arguments, "--format", "json")
    return {row["column"]: row for row in map(strict, result.stdout.splitlines())}, result


def messy(seed, moved):
    random = np.random.default_rng(seed)
    return {
        "date": pd.date_range(f"202{seed}-01-01", periods=40).repeat(100),
        "shop": [f"s{n}" for n in random.integers(1200, size=4000)],
        "refund": (random.random(4000) < 0.07) * random.lognormal(2, 0.5, 4000) * 100**moved,
        "age": np.where(random.random(4000) < 0.9 * moved, np.nan, random.normal(size=4000)),
        "code": random.integers(60 - 30 * moved, size=4000) * (1 + moved),
        ("coupon" if moved else "retired"): random.integers(3, size=4000),
    }


def test_messy_columns_rank_by_what_really_moved(tmp_path):
    found, result = compared(tmp_path, messy(1, 1), messy(0, 0))
    assert list(found)[:2] == ["age", "refund"]
    assert not found["shop"]["more_than_chance"]
    assert found["shop"]["excess"] < 0.005 < 0.03 < found["shop"]["scores"]["js"]
    assert (found["age"]["missing"], found["age"]["reference_missing"]) == (
        pytest.approx(0.9, abs=0.02),
        0,
    )
    assert all(
        part in result.stderr
        for part in ("'date'", "'coupon'", "'retired'", "'code'", "--as-labels")
    )
    found, _ = compared(tmp_path, messy(1, 1), messy(0, 0), "--as-labels", "code,date")
    assert list(found)[:3] == ["date", "age", "code"]


@pytest.mark.parametrize(("moved", "limit", "code"), [(1, 0.1, 3), (1, 0.6, 0), (0, 0, 0)])
def test_fail_above(tmp_path, moved, limit, code):
    found, result = compared(tmp_path, messy(1, moved), messy(0, 0), "--fail-above", limit)
    assert (len(found), result.exit_code) == (4 + (not moved), code)


def test_rare_labels_of_which_none_is_shared_differ(tmp_path):
    now, before = ({"x": [f"{side}{n // 8}" for n in range(16_000)]} for side in "ab")
    assert compared(tmp_path, now, before)[0]["x"]["more_than_chance"]


def test_a_column_that_is_wholly_empty_on_one_side_is_drift(tmp_path):
    full, empty = ({"x": x, "y": 1} for x in (np.linspace(0, 1, 99), [np.nan] * 99))
    for sides in ((full, empty), (empty, full)):
        assert compared(tmp_path, *sides)[0]["x"]["more_than_chance"]


def test_a_spreadsheets_empty_rows_are_not_missing_values(files):
    expected = readings("drift", *files)
    files[0].write_text(files[0].read_text() + ",,,,,\n" * 500)
    assert [each | {"skipped": 0} for each in readings("drift", *files)] == expected


def test_booleans_meet_across_formats(tmp_path):
    table = pd.DataFrame({"member": np.arange(100) % 3 == 0})
    table.to_parquet(before := tmp_path / "before.parquet")
    for spelled in (table, table.astype(int), table.astype(str).map(str.upper)):
        spelled.to_csv(now := tmp_path / "now.csv", index=False)
        for pair in ((now, before), (before, now)):
            assert readings("drift", pair[0], "--reference", pair[1])[0]["scores"]["js"] == 0


def test_a_long_id_column_is_read_no_further(tmp_path, monkeypatch):
    monkeypatch.setattr("incremental_info._sources.files.CHUNK", 1 << 16)
    path = write_csv(tmp_path / "a.csv", ["id", "x"], [(f"r{n}", n % 3) for n in range(150_000)])
    with path.open("ab") as file:
        file.write(b"\xff,1\n")  # No text, so it would be refused if its column were read.
    (result,) = readings("drift", path, "--reference", path)
    assert (result["column"], result["rows"]) == ("x", 150_001)
