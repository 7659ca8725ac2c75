"""Prediction logs as serving systems write them."""

import gzip
import json
import tarfile
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import normalized_mutual_info_score as nmi

import incremental_info as ii
from tests.helpers.running import readings, refusal, run, write_csv
from tests.helpers.streams import agreeing

TRUE, PRED = (side.tolist() for side in agreeing(900, 3))
TABLE = pa.table({"y": TRUE, "c": PRED})
NMI = "--true", "y", "--pred", "c", "--measures", "nmi"


def score_of(*arguments):
    (reading,) = readings("score", *arguments, *NMI)
    return reading["rows"], pytest.approx(reading["scores"]["nmi"])


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.fixture
def log(tmp_path):
    return write_csv(tmp_path / "log.csv", "yc", zip(TRUE, PRED, strict=True))


@pytest.fixture
def folder(tmp_path):
    for number, day in enumerate(["a%2Fb", "c", "__HIVE_DEFAULT_PARTITION__"]):
        (part := tmp_path / "table" / f"day={day}").mkdir(parents=True)
        pq.write_table(TABLE.slice(300 * number, 300), part / "part-0.parquet")
        (part / ".part-0.parquet.crc").write_text("x")
    (tmp_path / "table" / "_SUCCESS").write_text("done")
    return tmp_path / "table"


def test_a_folder_is_one_table_with_its_keys_as_columns(folder, log):
    assert score_of(folder) == (900, nmi(TRUE, PRED))
    assert score_of(folder, log) == (1800, nmi(TRUE, PRED))
    by_day = {
        x["group"]: x["scores"]["nmi"] for x in readings("score", folder, *NMI, "--by", "day")
    }
    assert by_day.keys() == {"a/b", "c", None}
    assert by_day["c"] == pytest.approx(nmi(TRUE[300:600], PRED[300:600]))


def test_every_command_reads_a_folder(folder):
    assert readings("watch", folder, *NMI, "--once", "--reference", folder)[0]["rows"] == 900
    moved = readings("drift", folder, "--reference", folder)
    assert {x["column"]: x["scores"]["js"] for x in moved} == {"y": 0, "c": 0, "day": 0}
    assert readings("select", folder, "-k", 1, "--target", "y", "--bins", 4)[0]["feature"] == "c"
    assert len(readings("compare", folder, *NMI[:4], "--pred", "y")) == 2


def test_a_fault_names_its_part_and_no_part_is_replaced(folder, log):
    assert "named twice" in refusal("score", log, log, *NMI)
    assert "is an input" in refusal(
        "score", folder, *NMI, "--save", folder / "day=c/part-0.parquet"
    )
    (folder / "more.csv").write_text("y,c\n1,1\n1,1\n1,2,3\n")
    assert "more.csv, line 4" in refusal("score", folder, *NMI)


@pytest.mark.parametrize("codec", ["zstd", "bz2"])
def test_compressed_text(tmp_path, log, codec):
    with pa.CompressedOutputStream(str(path := tmp_path / "packed"), codec) as file:
        file.write(log.read_bytes())
    assert score_of(path) == (900, nmi(TRUE, PRED))
    path.write_bytes(path.read_bytes()[:-20])
    assert "cut short" in refusal("score", path, *NMI)


@pytest.mark.parametrize("new_writer", [pa.ipc.new_file, pa.ipc.new_stream])
def test_arrow(tmp_path, new_writer):
    with new_writer(str(path := tmp_path / "rows"), TABLE.schema) as writer:
        writer.write_table(TABLE, 400)
    assert score_of(path) == (900, nmi(TRUE, PRED))


def test_what_cannot_be_read_is_named_for_what_it_is(tmp_path, log):
    with tarfile.open(path := tmp_path / "log.tar.gz", "w:gz") as archive:
        archive.add(log, "log.csv")
    assert "tar archive" in refusal("score", path, *NMI)
    pq.write_table(TABLE, path)
    path.write_bytes(gzip.compress(path.read_bytes()))
    assert "Parquet that has been gzipped" in refusal("score", path, *NMI)


@pytest.fixture(params=["jsonl", "parquet", "arrow"])
def write_nested(request, tmp_path):
    def write(name, records):
        if request.param == "jsonl":
            return write_lines(tmp_path / name, records)
        write_table = pq.write_table if request.param == "parquet" else pa.feather.write_feather
        write_table(pa.Table.from_pylist(records), tmp_path / name)
        return tmp_path / name

    return write


def test_a_path_names_a_nested_field_unless_a_column_has_that_name(write_nested):
    pairs = zip(TRUE, PRED, strict=True)
    records = [{"a": {"b": {"y": y}, "c": 0}, "a.c": c} for y, c in pairs]
    options = "--true", "a.b.y", "--pred", "a.c", "--measures", "nmi"
    (reading,) = readings("score", write_nested("log", records), *options)
    assert reading["scores"]["nmi"] == pytest.approx(nmi(TRUE, PRED))


def test_nested_fields_drift_beside_a_list_that_does_not(write_nested):
    old, new = (
        write_nested(f"{mean}", [{"in": {"x": x, "tags": [1]}} for x in values.tolist()])
        for mean in (0, 5)
        for values in [np.random.default_rng(mean).normal(mean, size=600)]
    )
    result = run("drift", new, "--reference", old, "--fail-above", 0.05)
    assert result.exit_code == 3
    assert "above 0.05 in 'in.x'." in result.stderr
    assert "in.tags" in result.stdout


@pytest.mark.parametrize("word", ["NA", "NULL", "null", "NaN", "nan", "\\N", "?"])
def test_a_bare_word_for_no_label_is_missing_and_a_quoted_one_is_a_label(tmp_path, word):
    cells = [[word, f'"{word}"', y][min(n % 4, 2)] for n, y in enumerate(TRUE)]
    path = write_csv(tmp_path / "log.csv", "yc", zip(cells, PRED, strict=True))
    kept = [(str(y), c) for y, c in zip(cells, PRED, strict=True) if y != word]
    assert score_of(path) == (675, nmi(*zip(*kept, strict=True)))
    assert "is taken for no value" in run("score", path, *NMI).stderr
    assert score_of(path, "--missing", "")[0] == 900
    assert score_of(path, "--missing", "none,N/A")[0] == 900


def test_halves_with_null_for_the_other_side_join(tmp_path):
    halves = [x for n in range(900) for x in ((n, "NULL", PRED[n]), (n, TRUE[n], "NULL"))]
    path = write_csv(tmp_path / "log.csv", ["id", "y", "c"], halves)
    (result,) = readings("watch", path, *NMI, "--id", "id", "--once")
    assert (result["rows"], result["scores"]["nmi"]) == (900, pytest.approx(nmi(TRUE, PRED)))


def test_labels_from_a_table_of_their_own(tmp_path):
    path = write_csv(
        tmp_path / "log.csv", ["id", "c", "d"], zip(range(900), PRED, TRUE, strict=True)
    )
    labels = [{"id": float(n), "y": TRUE[n % 900]} for n in range(949, 299, -1)]
    apart = "--labels", write_lines(tmp_path / "labels.jsonl", labels), "--id", "id"
    assert score_of(path, *apart) == (600, nmi(TRUE[300:], PRED[300:]))
    told = run("compare", path, *apart, *NMI[:4], "--pred", "d").stderr
    assert "300 of 900 rows found no label, and 50 of 650 labels found no row" in told
    write_lines(apart[1], [*labels, {"id": 300, "y": "other"}])
    assert "line 651: the id '300' has the labels" in refusal("score", path, *apart, *NMI)


def test_repeated_options_add_up_or_are_refused(tmp_path):
    rows = [(n % 2, n % 3, y, c) for n, (y, c) in enumerate(zip(TRUE, PRED, strict=True))]
    path, by = write_csv(tmp_path / "log.csv", "abyc", rows), ("--by", "a", "--by", "b")
    moved = readings("drift", path, "--reference", path, "--columns", "a", "--columns", "b,y")
    assert {each["column"] for each in moved} == {"a", "b", "y"}
    assert "--true is given more than once" in refusal("score", path, *NMI, "--true", "a")
    scored = readings("score", path, *NMI, *by)
    with path.open("a") as file:
        file.write("a bad row\n")
    watched = readings("watch", path, *NMI, *by, "--once", "--state", tmp_path / "state")
    for groups in (scored, watched[0]["groups"]):
        (score,) = [each["scores"]["nmi"] for each in groups if each["group"] == ["1", "2"]]
        assert score == pytest.approx(nmi(TRUE[5::6], PRED[5::6]))


@pytest.mark.parametrize(
    ("period", "totals"), [("1d", [24] * 26 + [25] + [24] * 5), ("1mo", [745, 24])]
)
def test_a_window_as_long_as_the_period_is_that_calendar_period(tmp_path, period, totals):
    october = int(datetime(2024, 9, 30, 22, tzinfo=UTC).timestamp())
    rows = [(october + 3600 * n, TRUE[n], PRED[n]) for n in range(769)]
    options = "--time", "t", "--every", period, "--window", period, "--timezone", "Europe/Paris"
    found = readings(
        "score", write_csv(tmp_path / "log.csv", "tyc", rows), *NMI, *options, "--check"
    )
    assert [each["total"] for each in found] == totals
    assert found[-1]["scores"]["nmi"] == pytest.approx(nmi(TRUE[745:769], PRED[745:769]))


def test_sparks_times_are_instants(tmp_path):
    moment = datetime(2024, 1, 1, tzinfo=UTC)
    table = TABLE.append_column("t", pa.array([moment] * 900))
    options = {"store_schema": False, "use_deprecated_int96_timestamps": True}
    with pq.ParquetWriter(path := tmp_path / "log.parquet", table.schema, **options) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"org.apache.spark.version": "4.0.0"})
    times = "--time", "t", "--every", "1h", "--timezone", "Asia/Tokyo"
    assert readings("score", path, *NMI, *times)[0]["time"] == moment.timestamp()


def test_merge_refuses_what_scored_something_else(tmp_path, log):
    first, other, unknown = (tmp_path / name for name in "abc")
    run("score", log, *NMI, "--save", first)
    unknown.write_bytes(ii.Contingency.from_bytes(first.read_bytes()).to_bytes())
    assert "named twice" in refusal("merge", first, first)
    assert readings("merge", first, unknown)[0]["total"] == 1800
    for option, options in {"--pred": ("y",), "--noise": ("c", "--noise", "7")}.items():
        run("score", log, "--true", "y", "--pred", *options, "--save", other)
        assert f"another {option}" in refusal("merge", unknown, first, other)
        assert readings("merge", first, other, "--force")[0]["total"] == 1800


@pytest.mark.parametrize(("other", "is_told"), [("1.2", True), ("1.20", False)])
def test_codes_that_are_one_number_get_a_notice_unless_a_format_explains_it(
    tmp_path, other, is_told
):
    old = write_csv(tmp_path / "old.csv", ["code"], [["1.1"], ["1.2"]] * 300)
    new = write_csv(tmp_path / "new.csv", ["code"], [["1.10"], [other]] * 300)
    assert ("'1.1', '1.10'" in run("drift", new, "--reference", old).stderr) == is_told


def test_drift_notices_a_row_of_totals(tmp_path, log):
    path = write_csv(tmp_path / "new.csv", "yc", [*zip(TRUE, PRED, strict=True), ("Total", 900)])
    assert (
        "in the file, the last row looks like a total"
        in run("drift", path, "--reference", log).stderr
    )


def test_sessions_widen_an_interval_and_a_sorted_file_does_not(tmp_path):
    def width(rows):
        path = write_csv(tmp_path / "log.csv", "yc", rows)
        found = readings("score", path, *NMI, "--interval")[0]["intervals"]["nmi"]
        return found["high"] - found["low"]

    rows = list(zip(TRUE, PRED, strict=True))
    assert 0.8 < width([row for row in rows for _ in range(10)]) / width(rows) < 1.4
    assert width(sorted(rows)) == width(sorted(rows, key=lambda row: row[0])) == width(rows)


@pytest.mark.parametrize("spell", [str, lambda x: x + 0.123])
def test_sessions_are_no_drift_and_a_sorted_file_hides_none(tmp_path, spell):
    def differ(old, new):
        old, new = (
            write_csv(tmp_path / f"{n}", "x", zip(map(spell, x))) for n, x in enumerate([old, new])
        )
        return readings("drift", new, "--reference", old)[0]["more_than_chance"]

    old, new = np.random.default_rng(0).integers(30, size=(2, 500)).repeat(10, axis=1)
    assert not differ(old, new)
    assert differ(np.sort(old), np.sort(new))
    assert differ(old, new // 2)


def test_compare_leaves_out_noise_for_all_models(tmp_path):
    rows = [
        (y, c, -1 if n % 3 == 0 else y) for n, (y, c) in enumerate(zip(TRUE, PRED, strict=True))
    ]
    options = *NMI[:4], "--pred", "d", "--measure", "nmi", "--noise", "-1"
    found = readings("compare", write_csv(tmp_path / "log.csv", "ycd", rows), *options)
    kept = [row[:2] for row in rows if row[2] != -1]
    assert [each["score"] for each in found] == pytest.approx([nmi(*zip(*kept, strict=True)), 1])


def test_watch_has_groups_and_challengers_in_csv_and_lines_for_skipped_rows(tmp_path, caplog):
    rows = [("a", 1, 1, 1), ("b", 2, 2, 1), ("b", "", 2, 1)]
    path = write_csv(tmp_path / "log.csv", "gycd", rows)
    result = run("watch", path, *NMI, "--pred", "d", "--by", "g", "--once", "--format", "csv")
    ends = [line.split(",")[-6:-4] for line in result.stdout.splitlines()]
    assert sorted(ends) == [["", ""], ["", "d"], ["a", ""], ["b", ""], ["group", "model"]]
    assert "line 4: it has no true label" in caplog.text + result.stderr


@pytest.mark.parametrize("padding", [1, 3000])
def test_minus_zero_is_zero_in_json_however_long_its_lines(tmp_path, padding):
    lines = '{"y": 0, "c": 0}\n{"y": -0, "c": 1}\n' + json.dumps(
        {"y": 0, "c": 0, "x": "x" * padding}
    )
    (path := tmp_path / "log.jsonl").write_text(lines)
    assert score_of(path) == (3, 0)


def test_an_id_is_refused_as_a_version(tmp_path):
    path = write_csv(tmp_path / "log.csv", "ycv", zip(TRUE, PRED, range(900), strict=True))
    assert "holds ids" in refusal("score", path, *NMI, "--model-version", "v")


def test_a_folder_takes_no_output_and_no_delta_log(tmp_path):
    pq.write_table(TABLE, tmp_path / "part-0.parquet")
    assert "part of an input" in refusal("score", tmp_path, *NMI, "--save", tmp_path / "out.state")
    (tmp_path / "_delta_log").mkdir()
    assert "Delta" in refusal("score", tmp_path, *NMI)
