import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from tests.helpers.running import readings, refusal, run, write_csv


def test_the_worked_order_on_digits(tmp_path):
    load_digits(as_frame=True).frame.set_axis([*range(64), "Digit"], axis=1).to_csv(
        path := tmp_path / "digits.csv", index=False
    )
    ranking = readings("select", path, "-k", 4, "--target", "digit")
    assert [(row["rank"], row["feature"]) for row in ranking] == list(
        enumerate(["21", "61", "26", "43"], 1)
    )
    assert "needs --target" in refusal("select", path, "-k", 4, "--method", "jmi")


def test_numbers_need_bins(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(900, 3)), columns=["a", "=b", "c"])
    frame["y"] = (frame["=b"] > 0).where(frame.index > 4)
    frame.to_csv(path := tmp_path / "floats.csv", index=False)
    arguments = "select", path, "-k", 1, "--target", "y"
    assert "'a' has had a new value" in run(*arguments).stderr
    result = run(*arguments, "--bins", 4, "--format", "csv")
    assert result.stdout.splitlines()[1].startswith("1,'=b,0.6")
    assert "skipped 5" in result.stderr


def test_text_in_a_binned_column_gets_a_notice(tmp_path):
    path = write_csv(tmp_path / "units.csv", ["mass"], [["kg"], *([n / 4] for n in range(50))])
    assert "'kg' count as text" in run("select", path, "-k", 1, "--bins", 4).stderr


@pytest.mark.parametrize(
    ("last", "expected"), [(("Total", 7, ""), True), (("", 435, 30), True), (("a", 29, 1), False)]
)
def test_a_last_row_that_looks_like_a_total(tmp_path, last, expected):
    rows = [*(("ab"[n % 2], n, 1) for n in range(30)), last, ("", "", "")]
    path = write_csv(tmp_path / "sheet.csv", ["site", "sold", "days"], rows)
    assert ("like a total" in run("select", path, "-k", 1).stderr) == expected


@pytest.mark.parametrize("options", [(), ("--bins", 4)])
def test_too_many_features_are_refused_before_the_file_is_read(tmp_path, monkeypatch, options):
    monkeypatch.setattr("incremental_info._sources.files.CHUNK", 1 << 16)
    rows = [*[range(300)] * 500, ["a row that would be refused"]]
    path = write_csv(tmp_path / "wide.csv", [f"x{n}" for n in range(300)], rows)
    assert "at most 256" in refusal("select", path, "-k", 1, *options)
