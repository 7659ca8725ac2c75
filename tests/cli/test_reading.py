"""A file that is not what it seems is read rightly, or refused by name."""

import gzip
import json
import tracemalloc
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

import incremental_info as ii
from incremental_info._reading.blocks import Request
from incremental_info._reading.json_lines import JsonLines
from incremental_info._reading.values import labels_of
from incremental_info._sources import files
from incremental_info._sources.parts import opened
from tests.helpers.running import readings, refusal, run, start, write_csv
from tests.helpers.watching import COLUMNS, watching

RANDOM = np.random.default_rng(0)
PRICES = RANDOM.normal(size=40).round(3).tolist()
SITES = RANDOM.choice(["north", "south"], 40).tolist()
ROWS = list(zip(PRICES, SITES, strict=True))


def written(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def columns_of(path, *names):
    with opened([str(path)], None) as source:
        blocks = list(source.blocks(Request(names, others=not names)))
    return {
        name: [x for block in blocks for x in labels_of(block.fields[name]).listed()]
        for name in blocks[0].fields
    }


LAYOUTS = {
    "a spare separator after the header": ["price,site,", *(f"{p},{s}" for p, s in ROWS)],
    "two of them": ["price;site;;", *(f"{p};{s}" for p, s in ROWS)],
    "one after each row": ["price,site", *(f"{p},{s}," for p, s in ROWS)],
    "one after both": ["price,site,", *(f"{p},{s}," for p, s in ROWS)],
    "R": ['"price","site"', *(f'"r{n}",{p},"{s}"' for n, (p, s) in enumerate(ROWS))],
    "R without quotes": ["price\tsite", *(f"{n}\t{p}\t{s}" for n, (p, s) in enumerate(ROWS, 1))],
    "R with spaces": ['"price" "site"', *(f'"{n}" {p} "{s}"' for n, (p, s) in enumerate(ROWS, 1))],
    "a title, then R": [
        "Sales",
        '"price","site"',
        *(f'"{n}",{p},"{s}"' for n, (p, s) in enumerate(ROWS)),
    ],
    "a padded title": ["Sales,,", "price,site", *(f"{p},{s}" for p, s in ROWS)],
}


@pytest.mark.parametrize("chunk", [16, files.CHUNK])
@pytest.mark.parametrize("names", [(), ("price", "site")])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_header_of_another_width_than_the_rows(tmp_path, monkeypatch, layout, names, chunk):
    monkeypatch.setattr(files, "CHUNK", chunk)
    found = columns_of(written(tmp_path / "rows.csv", LAYOUTS[layout]), *names)
    assert found == {"price": list(map(str, PRICES)), "site": SITES}


@pytest.mark.parametrize(
    ("lines", "names"),
    [
        (["site,2024", "north,1", "south,pending", *["east,0", "east,2"] * 9], ["site", "2024"]),
        (["site,2024", "south,unknown", *["east,0", "east,2"] * 9], ["site", "2024"]),
        (["0,1,2", *(f"{n % 3},{n % 2},{n % 5}" for n in range(30))], ["0", "1", "2"]),
        (["400.5,401,401.5", *(f"{p},{-p},{p}" for p in PRICES)], ["400.5", "401", "401.5"]),
        (["text,spam", *(f"word{'s' * n},{['spam', 'ham'][n % 2]}" for n in range(9))], None),
        (["site,kind", "a,x", "b,y"] * 3, None),
        (
            [
                "region,2019,2021",
                *(f"r{'x' * n},{1000 + 70 * n},{3000 - 50 * n}" for n in range(30)),
            ],
            None,
        ),
        (["model,0.5,0.75", *(f"a,{abs(p) / 7:.6f},{abs(p) / 3:.6f}" for p in PRICES[:9])], None),
        (["A,B,C", *["B,A,D", "A,C,C", "D,B,A"] * 3], None),
        (["site,note", 'a,"see', '@attribute x"', *["b,c", "a,d"] * 9], None),
        (["site,10,25", *(f"{s},{n},{40 - n}" for n, s in enumerate(SITES))], None),
    ],
)
def test_the_first_line_is_the_header_however_odd(tmp_path, lines, names):
    assert list(columns_of(written(tmp_path / "rows.csv", lines))) == (names or lines[0].split(","))


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([f"{p},{p * p}" for p in PRICES], "no header"),
        ([f"{p},{s}" for p, s in ROWS], "no header"),
        ([f"{n * n % 7},{n % 3 + 4}" for n in range(40)], "no header"),
        ([f"{s},{'xyz'[n % 3]}" for n, s in enumerate(SITES)], "no header"),
        ([f"2024-01-{n + 1:02},{s}" for n, s in enumerate(SITES[:28])], "no header"),
        (["?,5,emu", *(f"{p},{n % 9},{s}" for n, (p, s) in enumerate(ROWS))], "no header"),
        (["% pumps", "@RELATION pumps", "@attribute y numeric", "@data", "1,2"], "ARFF"),
        (["Report,2024", "site,grade", *["a,1", "b,2"] * 9], "line 1 or line 2"),
        (["price,site", *(f"{n % 7},5,{s}" for n, s in enumerate(SITES))], "3 fields"),
    ],
)
def test_what_has_no_clear_header_is_refused_by_name(tmp_path, lines, cause):
    path = written(tmp_path / "rows.csv", lines)
    assert cause in refusal("drift", path, "--reference", path)
    if cause in ("no header", "ARFF"):
        assert cause in refusal("score", path, *COLUMNS)


def test_a_row_that_holds_the_names_is_not_the_header(tmp_path):
    path = written(tmp_path / "rows.csv", ["true,pred", *["y,c", "y,y", "c,c"] * 9])
    assert "choose from 'true', 'pred'" in refusal("score", path, *COLUMNS)


@pytest.mark.parametrize("kind", [pa.decimal32(5, 1), pa.decimal64(12, 1), pa.float16()], ids=str)
def test_narrow_types_in_parquet(tmp_path, kind):
    values = pa.array([Decimal("0.1"), None, Decimal("2.5")])
    values = (values.cast(pa.float32()) if kind == pa.float16() else values).cast(kind)
    try:
        pyarrow.parquet.write_table(pa.table({"x": values}), path := tmp_path / "narrow.parquet")
    except pa.ArrowNotImplementedError:
        pytest.skip(f"PyArrow {pa.__version__} cannot write {kind} to Parquet")
    assert columns_of(path) == {"x": ["0.1", None, "2.5"]}


def test_long_texts_and_an_unfinished_last_line(tmp_path):
    (path := tmp_path / "long.csv").write_text("y,c,note" + f"\na,1,{'x' * 50_000}" * 120)
    assert readings("score", path, *COLUMNS)[0]["rows"] == 120
    assert len(columns_of(path)["note"]) == 120


def test_an_endless_line_is_refused_before_its_end(tmp_path):
    """The damage at the end would be reported instead, if the reader went that far."""
    endless = gzip.compress(b"y,c\n1,1\n") + gzip.compress(b"x" * 10**7) * 3 + b"damage"
    (path := tmp_path / "endless.gz").write_bytes(endless)
    assert "line 3: the record is longer" in refusal("score", path, *COLUMNS)


def test_watch_heeds_a_signal_inside_an_endless_line(tmp_path):
    endless = gzip.compress(b"y,c\n1,1\n") + gzip.compress(b"x" * 10**7) * 5000
    (path := tmp_path / "endless.gz").write_bytes(endless)
    with watching(path, *COLUMNS) as watch:
        assert watch.until(rows=1, skipped=1)["status"] != "ended"
        watch.process.terminate()
        assert watch.process.wait(30) == 0


@pytest.mark.parametrize("line", ['{"y":"a","c":%d,"bag":{"w%d":1}}', '{"y":"a","c":%d,"w%d":1}'])
def test_json_keys_that_nobody_asked_for_cost_nothing(line):
    data = "".join(line % (n % 2, n) + "\n" for n in range(5000)).encode()
    pool, usual = pa.proxy_memory_pool(pa.default_memory_pool()), pa.default_memory_pool()
    pa.set_memory_pool(pool)
    tracemalloc.start()
    try:
        found = labels_of(JsonLines(Request(["c"])).parse(data, 1).fields["c"]).listed()
        peak = pool.max_memory() + tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        pa.set_memory_pool(usual)
    assert found == ["0", "1"] * 2500
    assert peak < 30 * len(data)


@pytest.mark.parametrize(
    "odd", ['{"Y": "b", "c": 1}', '{"y": "b", "c": "1"}', '{" y": "b", "c": 1}']
)
def test_one_odd_json_record_among_many_is_read(tmp_path, odd):
    lines = [json.dumps({"y": "a", "c": 0, "more": {str(n): 1}}) for n in range(500)]
    lines[201] = odd
    assert columns_of(written(tmp_path / "rows.jsonl", lines), "y", "c")["y"].count("b") == 1


def test_json_nested_too_deeply(tmp_path):
    path = written(
        tmp_path / "deep.jsonl", ['{"y": 1, "c": 1, "z": ' + "[" * 10**5 + "]" * 10**5 + "}"]
    )
    assert "nested too deeply" in refusal("score", path, *COLUMNS)


def both(path, *options):
    """What `score` and `watch` make of a file, which must be the same."""
    (scored,) = readings("score", path, *COLUMNS, *options)
    with watching(path, *COLUMNS, *options) as watch:
        snapshot = watch.until(status="ended")
    assert {key: snapshot[key] for key in scored} == scored
    return scored


def test_a_time_that_nothing_needs_costs_no_row(tmp_path):
    rows = [("a", 1, ""), ("a", 1, 1000), ("b", 2, ""), ("b", 1, "soon"), ("", 1, 1003)]
    reading = both(write_csv(tmp_path / "e.csv", "yct", rows), "--time", "t", "--window", 100)
    assert (reading["rows"], reading["skipped"]) == (4, 1)


def test_a_later_chunk_may_settle_dates_and_commas(tmp_path):
    rows = [("a", 1, "01/02/2024", "1,250", "x" * 1000)] * 5000 + [
        ("b", 2, "13/02/2024", "0,5", "")
    ]
    path = write_csv(tmp_path / "f.csv", "yctwz", rows, ";")
    options = "--time", "t", "--window", "30d", "--weight", "w"
    assert both(path, *options)["total"] == 6250.5
    with start("score", "-", *COLUMNS, *options, "--format", "json") as process:
        output, notices = process.communicate(path.read_text())
    assert json.loads(output)["total"] == 6250.5
    assert "--date-order" in notices


def clock_of(path, *options):
    state = path.with_suffix(".state")
    result = run(
        "score", path, *COLUMNS, "--time", "t", "--window", "7d", *options, "--save", state
    )
    assert result.exit_code == 0, result.output
    table = ii.Contingency.from_bytes(state.read_bytes())
    return datetime.fromtimestamp(table._clock / 1e6, UTC), table.total, result.stderr


@pytest.mark.parametrize(
    ("spell", "options"),
    [
        (lambda t: t.strftime("%Y%m%d"), []),
        (lambda t: t.strftime("%Y%m%d%H%M%S"), []),
        (lambda t: int(t.timestamp()) * 10**3, ["--time-unit", "ms"]),
        (lambda t: int(t.timestamp()) * 10**9, ["--time-unit", "ns"]),
        (
            lambda t: t.astimezone(ZoneInfo("America/New_York")).strftime("%Y-%m-%d %H:%M"),
            ["--timezone", "America/New_York"],
        ),
        (
            lambda t: t.astimezone(ZoneInfo("Asia/Kathmandu")).strftime("%d %b %Y %H:%M"),
            ["--timezone", "Asia/Kathmandu"],
        ),
        (datetime.isoformat, ["--timezone", "Asia/Tokyo"]),
    ],
)
def test_units_zones_and_compact_dates(tmp_path, spell, options):
    days = [datetime(2024, 2, 10, tzinfo=UTC) + timedelta(days=n) for n in range(40)]
    path = write_csv(tmp_path / "t.csv", "yct", [(1, 1, spell(day)) for day in days])
    assert clock_of(path, *options)[:2] == (days[-1], 7)


def test_a_compact_date_is_never_silently_seconds(tmp_path):
    path = write_csv(tmp_path / "t.csv", "yct", [(1, 1, 20240131)])
    assert "read as dates" in clock_of(path)[2]
    assert clock_of(path, "--time-unit", "s")[0].year == 1970
    write_csv(path, "yct", [(1, 1, 20240131), (1, 1, 20240132)])
    options = *COLUMNS, "--time", "t", "--window", "1d"
    assert "--time-unit s" in refusal("score", path, *options)
    assert "not a time zone" in refusal("score", path, *options, "--timezone", "Mars")


def test_the_hour_that_the_clocks_repeat(tmp_path):
    times = [datetime(2024, 10, 27, tzinfo=UTC) + timedelta(minutes=10 * n) for n in range(10)]
    local = [t.astimezone(ZoneInfo("Europe/Paris")).strftime("%Y-%m-%d %H:%M") for t in times]
    path = write_csv(tmp_path / "t.csv", "yct", [(1, 1, t) for t in local])
    assert clock_of(path, "--timezone", "Europe/Paris")[0] == times[-1]
