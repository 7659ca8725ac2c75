import csv
import gzip
import io
import json
import lzma
import select
import signal
import uuid
import xml.etree.ElementTree as ET
import zlib
from collections import Counter
from datetime import UTC, datetime, timedelta

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import sklearn.metrics

import incremental_info as ii
from incremental_info import batch
from incremental_info._sources import files
from tests.helpers.running import readings, refusal, run, start, strict, write_csv
from tests.helpers.streams import agreeing

TRUE, PRED = (side.tolist() for side in agreeing(300, 4))
ROWS = list(zip(TRUE, PRED, strict=True))
COLUMNS = ["--true", "y", "--pred", "c"]
CSV = "y,c\n" + "".join(f"{y},{c}\n" for y, c in ROWS)
JSON_LINES = "".join(json.dumps({"y": y, "c": str(c)}) + "\n" for y, c in ROWS)
SPELLINGS = {
    "csv": CSV.encode(),
    "tsv": CSV.replace(",", "\t").encode(),
    "semicolons": CSV.replace(",", ";").encode(),
    "gzip": gzip.compress(CSV.encode()),
    "bom and crlf": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": CSV.replace("\n", "\r").encode(),
    "no last newline": CSV.rstrip().encode(),
    "title, case and padding": f"Export, v2\n\n{CSV.upper().replace(',', ' , ')}".encode(),
    "empty lines": CSV.replace("\n", "\n\n").encode(),
    "quoted newlines": ("y,c,note\n" + "".join(f'"{y}",{c},"a\n""b"\n' for y, c in ROWS)).encode(),
    "long prose": CSV.replace("\n", ',"' + "a line, of text\n" * 30 + '"\n')
    .replace('"' + "a line, of text\n" * 30 + '"', "note", 1)
    .encode(),
    "jsonl": JSON_LINES.encode(),
    "jsonl gzip": gzip.compress(JSON_LINES.encode()),
    "jsonl of mixed types": JSON_LINES.replace('"y": 1', '"y": "1"', 20).encode(),
    "parquet": pd.DataFrame({"y": TRUE, "c": PRED}).to_parquet(),
}


@pytest.fixture
def data(tmp_path):
    return write_csv(tmp_path / "data.csv", "yc", ROWS)


@pytest.mark.parametrize("chunk", [61, files.CHUNK])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_of_a_file_scores_alike(tmp_path, monkeypatch, spelling, chunk):
    monkeypatch.setattr(files, "CHUNK", chunk)
    (path := tmp_path / "data").write_bytes(SPELLINGS[spelling])
    (reading,) = readings("score", path, *COLUMNS, "--check")
    assert (reading["rows"], reading["skipped"], reading["total"]) == (300, 0, 300)
    assert len(reading["scores"]) == 21
    expected = sklearn.metrics.adjusted_mutual_info_score(TRUE, PRED)
    assert reading["scores"]["ami"] == pytest.approx(expected, abs=1e-9)


def test_every_prints_each_prefix_and_the_remainder(data):
    lines = readings(
        "score", data, *COLUMNS, "--every", 140, "--measures", "v_measure", "--beta", 2
    )
    assert [line["rows"] for line in lines] == [140, 280, 300]
    for line in lines:
        n = line["rows"]
        expected = sklearn.metrics.v_measure_score(TRUE[:n], PRED[:n], beta=2)
        assert line["scores"] == {"v_measure": pytest.approx(expected)}


def test_csv_and_table_output(data):
    nmi = sklearn.metrics.normalized_mutual_info_score(TRUE, PRED)
    (row,) = csv.DictReader(io.StringIO(run("score", data, *COLUMNS, "--format", "csv").stdout))
    assert float(row["nmi"]) == pytest.approx(nmi)
    assert f"{nmi:.6f}" in run("score", data, *COLUMNS).stdout


def test_weights_with_decimal_commas(tmp_path):
    weights = [0.5 + n % 3 / 4 for n in range(300)]
    rows = [(*row, str(w).replace(".", ",")) for row, w in zip(ROWS, weights, strict=True)]
    path = write_csv(tmp_path / "w.csv", "ycw", rows, ";")
    (reading,) = readings("score", path, *COLUMNS, "--weight", "w", "--check")
    assert reading["scores"] == pytest.approx(batch.scores(TRUE, PRED, sample_weight=weights))


def test_an_empty_table_does_not_look_perfect(tmp_path):
    path = write_csv(tmp_path / "empty.csv", "yc", [("a", ""), ("", 1)])
    (reading,) = readings("score", path, *COLUMNS)
    assert (reading["rows"], reading["skipped"]) == (0, 2)
    assert set(reading["scores"].values()) == {None}


@pytest.mark.parametrize(
    ("text", "options", "parts"),
    [
        (b"y,c\n1,1\n1,2,3\n", [], ["line 3", "3 fields"]),
        (b'y,c\n1,1\n1,"2\n', [], ["line 3", "quote"]),
        (b"y,c,w\n1,1,1\n\n1,2,-1\n", ["--weight", "w"], ["line 4", "'w'"]),
        (b'y,c,n\n1,1,"good\n1,1,\n1,2,a "fine" one\n', [], ["line 2", "quote"]),
        (b'y,c,n\n1,1,\n1,1,"good\n1,1,\n1,2,"nice\n', [], ["line 3", "quote"]),
        (b'y,c,n\n1,1,"good\n' + b"1,1,\n" * 30 + b'1,2,12"\n', [], ["line 2", "quote"]),
        (b"y;c;w\n1;1;0,5\n1;1;1.250\n", ["--weight", "w"], ["line 3", "thousands"]),
        (b"y;c;w\n1;1;0.5\n1;1;1,250\n", ["--weight", "w"], ["line 3", "thousands"]),
        (b"y;c;w\n1;1;0.5\n1;1;1.250,5\n", ["--weight", "w"], ["line 3", "thousands"]),
        (b'{"y": 1, "c": [2]}\n', [], ["line 1", "'c'", "list"]),
        (lzma.compress(CSV.encode()), [], ["compressed"]),
        (b"y,c,w\n1,1,heavy\n", ["--weight", "w"], ["line 2", "'heavy'"]),
        (b"y,cluster\n1,1\n", [], ["no column 'c'", "'cluster'"]),
        (b'{"y": 1, "k": 2}\n', [], ["no column 'c'", "'k'"]),
        (b'{"y": 1, "c": 2}\n{"y": \n', [], ["line 2", "not JSON"]),
        (b'# export\n{"y": 1, "c": 2}\n', [], ["line 2", "remove the text"]),
        ("y,c\n1,é\n".encode("cp1252"), [], ["line 2", "--encoding"]),
        (CSV.encode("utf-16"), [], ["--encoding"]),
        (SPELLINGS["gzip"][:-20], [], ["cut short"]),
        (b"", [], ["empty"]),
        (b"y,c\n", ["--measures", "nmii"], ["nmii", "fowlkes_mallows"]),
        (b"y,c\n", ["--window", "5min"], ["--time"]),
        (b"y,c\n", ["--half-life", "5", "--measures", "ari"], ["whole counts"]),
        (b"y,c,t\n1,1,01/02/2024\n", ["--window", "1d", "--time", "t"], ["--date-order"]),
        (b"y,c,t\n1,1,1700000000000\n", ["--window", "1d", "--time", "t"], ["milliseconds"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) and value else "",
)
def test_a_mistake_gets_its_cause_and_place(tmp_path, text, options, parts):
    (path := tmp_path / "bad").write_bytes(text)
    message = refusal("score", path, *COLUMNS, *options)
    assert all(part in message for part in parts), message


def test_a_named_encoding(tmp_path, data):
    (path := tmp_path / "wide.csv").write_text(CSV, "utf-16")
    assert readings("score", path, *COLUMNS, "--encoding", "utf-16") == readings(
        "score", data, *COLUMNS
    )


def test_notices(tmp_path):
    rows = [("Cat", 1, 45_000.5), ("cat", "1.0", 45_001), *((n, n % 40, 45_002) for n in range(60))]
    path = write_csv(tmp_path / "odd.csv", "yct", rows)
    notices = run("score", path, *COLUMNS, "--time", "t", "--window", "1d").stderr
    assert all(part in notices for part in ("'Cat', 'cat'", "'1', '1.0'", "AMI", "day numbers"))


@pytest.mark.parametrize(
    "spell",
    [
        datetime.isoformat,
        datetime.timestamp,
        lambda t: t.astimezone().isoformat(" "),
        lambda t: t.strftime("%d.%m.%Y %H:%M"),
        lambda t: t.strftime("%m/%d/%Y %I:%M:%S %p"),
        lambda t: t.strftime("%d %b %Y %H:%M"),
    ],
)
def test_windows_by_time_in_any_spelling(tmp_path, spell):
    times = [datetime(2024, 3, 10, tzinfo=UTC) + timedelta(hours=n) for n in range(300)]
    path = write_csv(tmp_path / "t.csv", "yct", zip(TRUE, PRED, map(spell, times), strict=True))
    (reading,) = readings("score", path, *COLUMNS, "--time", "t", "--window", "2d", "--check")
    assert reading["scores"] == pytest.approx(batch.scores(TRUE[-48:], PRED[-48:]))


def test_windows_and_fading_by_rows(data):
    (reading,) = readings("score", data, *COLUMNS, "--window", 50, "--check")
    assert reading["scores"] == pytest.approx(batch.scores(TRUE[-50:], PRED[-50:]))
    (reading,) = readings("score", data, *COLUMNS, "--half-life", 50, "--check")
    weights = [0.5 ** ((299 - n) / 50) for n in range(300)]
    assert reading["scores"] == pytest.approx(batch.scores(TRUE, PRED, sample_weight=weights))


def test_the_check_fails_on_a_wrong_score(data, monkeypatch):
    monkeypatch.setattr(
        "incremental_info._reports.scoreboard.Scoreboard.read", lambda *_: {"nmi": 0.1}
    )
    assert "check failed" in refusal("score", data, *COLUMNS, "--check")


def test_saved_shards_merge_to_the_same_bits(tmp_path, data):
    first = write_csv(tmp_path / "a.csv", "yc", ROWS[:100])
    pd.DataFrame(ROWS[100:], columns=["y", "c"]).to_parquet(second := tmp_path / "b.parquet")
    for shard in (first, second):
        readings("score", shard, *COLUMNS, "--save", shard.with_suffix(".state"))
    states = sorted(tmp_path.glob("*.state"))
    (merged,) = readings("merge", *states, "--measures", "nmi,q0", "--save", tmp_path / "all")
    (whole,) = readings("score", data, *COLUMNS, "--measures", "nmi,q0")
    assert merged["scores"] == whole["scores"]
    assert ii.Contingency.from_bytes((tmp_path / "all").read_bytes()).total == 300
    assert "data.csv" in refusal("merge", states[0], data)


def test_a_failed_save_leaves_the_old_file(tmp_path, data, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (state := tmp_path / "state").write_bytes(b"old")
    monkeypatch.setattr("os.fsync", full)
    assert "No space" in refusal("score", data, *COLUMNS, "--save", state)
    assert state.read_bytes() == b"old"
    assert sorted(tmp_path.iterdir()) == [data, state]
    assert "is an input" in refusal("score", data, *COLUMNS, "--save", data)


def test_plots_keep_labels_as_text(tmp_path):
    path = write_csv(tmp_path / "p.csv", "yc", [("<b>$\\x$", 1), *ROWS])
    for name in ("plot.png", "plot.svg"):
        readings("score", path, *COLUMNS, "--plot", tmp_path / name)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert not [node for node in ET.parse(tmp_path / "plot.svg").iter() if node.tag.endswith("}b")]


def test_a_live_pipe_is_scored_as_rows_arrive_and_ctrl_c_saves(tmp_path):
    state = tmp_path / "state"
    with start(
        "score", "-", *COLUMNS, "--every", 1, "--format", "json", "--save", state
    ) as process:
        process.stdin.write("y,c\n")
        for rows in (1, 2, 3):
            process.stdin.write(f"{rows},a\n")
            process.stdin.flush()
            assert strict(process.stdout.readline())["rows"] == rows
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    assert ii.Contingency.from_bytes(state.read_bytes()).total == 3


def test_demo():
    result = run("demo")
    assert result.exit_code == 0
    assert all(part in result.stdout for part in ("nmi", "q0", "are equal", "times as fast"))


@pytest.mark.parametrize("chunk", [8, files.CHUNK])
@pytest.mark.parametrize(
    ("weights", "total"),
    [
        (["2.000,5", "1.250", "1.000.000", "3"], 1_003_253.5),
        (["2,000.5", "1,250", "1,000,000", "3"], 1_003_253.5),
        (["2,5", "7", "1,250"], 10.75),
        (["1.250", "2.5"], 3.75),
        (["2\u00a0000,5", "1\u202f250"], 3250.5),
    ],
)
def test_a_column_keeps_what_its_marks_mean(tmp_path, monkeypatch, weights, total, chunk):
    monkeypatch.setattr(files, "CHUNK", chunk)
    path = write_csv(tmp_path / "w.csv", "ycw", [(1, 1, w) for w in weights], ";")
    assert readings("score", path, *COLUMNS, "--weight", "w")[0]["total"] == total


def test_thousands_that_show_too_late_are_not_passed_over(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "CHUNK", 8)
    path = write_csv(tmp_path / "w.csv", "ycw", [(1, 1, "1.250"), (1, 1, "2.000,5")], ";")
    assert "thousands" in refusal("score", path, *COLUMNS, "--weight", "w")


def test_uuids_in_parquet_are_their_text(tmp_path):
    ids = [uuid.UUID(int=y) for y in TRUE]
    table = pa.table({"y": pa.array([each.bytes for each in ids], pa.uuid()), "c": PRED})
    pyarrow.parquet.write_table(table, path := tmp_path / "ids.parquet")
    readings("score", path, *COLUMNS, "--save", state := tmp_path / "state")
    expected = Counter(zip(map(str, ids), map(str, PRED), strict=True))
    assert ii.Contingency.from_bytes(state.read_bytes()).cells() == expected


@pytest.mark.parametrize("members", [True, False])
def test_a_gzipped_pipe_is_scored_as_it_arrives(members):
    packer = zlib.compressobj(wbits=31)
    with start("score", "-", *COLUMNS, "--every", 2, "--format", "json") as process:
        for rows, text in [(2, b"y,c\n1,1\n2,2\n"), (4, b"1,1\n2,2\n")]:
            flushed = packer.compress(text) + packer.flush(zlib.Z_SYNC_FLUSH)
            process.stdin.buffer.write(gzip.compress(text) if members else flushed)
            process.stdin.flush()
            assert select.select([process.stdout], [], [], 60)[0]
            assert strict(process.stdout.readline())["rows"] == rows


def test_merge_names_lookalikes_and_remedies_of_its_own(tmp_path):
    def saved(name, row, *options):
        path = write_csv(tmp_path / "shard.csv", "yc", [row])
        readings("score", path, *COLUMNS, *options, "--save", tmp_path / name)
        return tmp_path / name

    plain, windowed = saved("plain", ("a", "1")), saved("windowed", ("a", "1"), "--window", 5)
    notices = run("merge", plain, saved("other", ("A", "1.0"))).stderr
    assert "'a', 'A'" in notices
    assert "'1', '1.0'" in notices
    assert "another --window" in refusal("merge", plain, windowed)
    (tmp_path / "copy").write_bytes(windowed.read_bytes())
    assert "--time" in refusal("merge", windowed, tmp_path / "copy")


@pytest.mark.parametrize(
    ("label", "is_doubted"), [("Total", True), ("Grand total:", True), ("total loss", False)]
)
def test_a_row_of_totals_gets_a_notice(tmp_path, label, is_doubted):
    path = write_csv(tmp_path / "rows.csv", "yc", [("a", 1), ("b", 2), (label, 3)])
    assert ("looks like a total" in run("score", path, *COLUMNS).stderr) == is_doubted
