"""No output replaces an input or a state, and none leaves a draft behind."""

import mimetypes
import os

import pytest

from incremental_info.monitor import Monitor
from tests.helpers.running import readings, refusal, run, start, write_csv
from tests.helpers.watching import COLUMNS, fetch

WATCH = "watch log.csv --true y --pred c --once"
SCORE = "score log.csv --true y --pred c"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("log.csv", "before.csv", "kafka.properties"):
        write_csv(tmp_path / name, "yc", [("a", 0), ("b", 1)] * 50)
    readings(*WATCH.split(), "--state", "watch.svg")
    readings(*SCORE.split(), "--save", "table")
    (tmp_path / "monitor").write_bytes(Monitor().to_bytes())
    os.link("log.csv", "link.svg")
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        f"{WATCH} --reference before.csv --report before.csv",
        f"{WATCH} --reference before.csv --state ./before.csv",
        f"{WATCH} --kafka-config kafka.properties --report kafka.properties",
        f"{WATCH} --report watch.svg",
        f"{WATCH} --report table",
        f"{WATCH} --report link.svg",
        f"{WATCH} --state new --report ./new",
        f"{SCORE} --plot watch.svg",
        f"{SCORE} --plot link.svg",
        f"{SCORE} --save monitor",
        f"{SCORE} --save new.svg --plot new.svg",
        "merge table table --save table",
    ],
)
def test_an_output_that_would_destroy_something_is_refused(folder, command):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert "name another" in refusal(*command.split())
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_nor_may_it_replace_standard_input_or_a_state_from_python(folder):
    with (
        open("log.csv") as file,
        start("score", "-", *COLUMNS, "--save", "log.csv", stdin=file) as process,
    ):
        assert "an input" in process.communicate()[1]
    with pytest.raises(ValueError, match="destroy"):
        Monitor().report("watch.svg")


@pytest.mark.parametrize("command", [f"{WATCH} --state watch.svg", f"{SCORE} --save table"])
def test_the_draft_of_a_killed_writer_is_removed(folder, command):
    (draft := folder / f".{command.split()[-1]}.0123abcd.tmp").write_text("half")
    assert run(*command.split()).exit_code == 0
    assert not draft.exists()


def test_a_notice_gives_a_name_as_it_is(tmp_path):
    rows = [(f"u{n}", n % 3, n % 2) for n in range(2000)]
    path = write_csv(tmp_path / "ids.csv", ["kinds_seen", "x", "y"], rows)
    assert "'kinds_seen'" in run("select", path, "-k", 1, "--target", "y", "--bins", 5).stderr


def test_the_page_does_not_take_its_types_from_the_system(monkeypatch):
    mimetypes.init()
    for suffix in (".js", ".css", ".html"):
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    with Monitor().serve(port=0) as server:
        found = [
            fetch(server.url + x, header="Content-Type")[1]
            for x in ("", "static/page.js", "static/style.css")
        ]
    assert [each.partition(";")[0] for each in found] == [
        "text/html",
        "text/javascript",
        "text/css",
    ]
