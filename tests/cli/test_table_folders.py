"""Folders that also hold replaced or uncommitted files."""

import json

import pytest

from tests.helpers.running import readings, refusal, write_csv

COLUMNS = "--true", "y", "--pred", "c"


def part(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_csv(path, "yc", [(0, 0), (1, 1)])


@pytest.mark.parametrize(
    ("log", "name"),
    [
        ("_delta_log/0.json", "Delta"),
        (".hoodie/1", "Hudi"),
        ("metadata/1.metadata.json", "Iceberg"),
    ],
)
@pytest.mark.parametrize("named", [".", "table", "table/data/day=1", "table/data/day=1/*"])
def test_a_table_with_a_log_is_refused_however_it_is_named(tmp_path, log, name, named):
    for each in (log, "data/day=1/old.csv", "data/day=1/new.csv"):
        part(tmp_path / "table" / each)
    paths = tmp_path.glob(named) if "*" in named else [tmp_path / named]
    assert name in refusal("score", *paths, *COLUMNS)


@pytest.mark.parametrize("named", [".", "day=1"])
def test_only_what_spark_committed_counts(tmp_path, named):
    (log := tmp_path / "_spark_metadata").mkdir()
    for entry, name in (("9.compact", "a b"), ("10", "c"), (".11.tmp", "orphan")):
        path = part(tmp_path / "day=1" / f"part-{name}.csv")
        (log / entry).write_text("v1\n" + json.dumps({"path": path.as_uri(), "action": "add"}))
    assert readings("score", tmp_path / named, *COLUMNS)[0]["rows"] == 4
    (log / "11").write_text("v2\n")
    assert "cannot be read" in refusal("score", tmp_path / named, *COLUMNS)


def test_a_linked_partition_is_read_once(tmp_path):
    table = part(tmp_path / "table" / "day=2" / "part.csv").parents[1]
    (table / "day=1").symlink_to(part(tmp_path / "archive" / "part.csv").parent)
    (table / "latest").symlink_to(table / "day=2")
    (table / "day=1" / "loop").symlink_to(tmp_path / "archive")
    assert readings("score", table, *COLUMNS)[0]["rows"] == 4
