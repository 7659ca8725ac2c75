"""Every example and snippet runs. Spark's are in test_spark.py, and CI runs the make targets."""

import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from incremental_info._core.tables import table
from incremental_info._measures.registry import PAIR_MEASURES
from incremental_info.monitor import Monitor
from tests.helpers import reference
from tests.helpers.paths import ROOT
from tests.helpers.snippets import blocks, run_snippets
from tests.helpers.streams import agreeing
from tests.helpers.watching import watching

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "python") and p.stem != "spark"], ids=lambda p: p.name
)
def test_python_snippets(page):
    run_snippets("\n".join(blocks(page, "python")))


def test_the_compiled_docstring():
    run_snippets(table.Table.score.__doc__)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "sh")], ids=lambda p: p.name)
@pytest.mark.slow
def test_commands(page, tmp_path, monkeypatch, kafka):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    label, cluster = agreeing(2000, 4)
    columns = {"label": label, "cluster": cluster, "site": cluster % 2, "weight": 2}
    frame = pd.DataFrame({**columns, "price": np.sqrt(np.arange(2000))})
    frame = frame.assign(id=frame.index, time=1.7e9 + frame.index)
    for name in ("predictions.csv", "last_week.csv"):
        frame.to_csv(name, index=False)
    frame.to_json("predictions.jsonl", orient="records", lines=True)
    Path("monitors.toml").write_text("".join(blocks(page, "toml")))
    address, send = kafka
    send(Path("predictions.jsonl").read_text().splitlines())
    for line in "".join(blocks(page, "sh")).splitlines():
        words = shlex.split(re.sub(r"kafka://\S+", address, line))
        if "--once" in words:
            assert subprocess.check_output(line, shell=True)
        elif words[1] == "watch" or "--dashboard" in words:
            with watching(*words[2:], command=words[1]) as watch:
                assert watch.until(**{} if words[1] == "demo" else {"rows": 2000})["stream"]
        elif words[0] not in ("make", "pip"):
            assert subprocess.check_output(line, shell=True)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("rank_clusterers", "Verdict: "),
        ("changing_features", "8000  gh        gh"),
        ("no_labels", "is best"),
        ("log_templates", "Similarity 0.4: grouping_accuracy 0.49"),
        ("new_topic", "A new topic makes up"),
    ],
)
@pytest.mark.slow
def test_examples(name, expected, capsys):
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    assert expected in capsys.readouterr().out


def test_the_table_of_measures_follows_the_registry():
    lines = (ROOT / "docs/reference/measures.md").read_text().splitlines()
    for measure in PAIR_MEASURES.values():
        better = {True: "higher", False: "lower", None: ""}[measure.bigger_is_better]
        cells = next(line for line in lines if line.startswith(f"| `{measure.name}` |")).split("|")
        assert [cell.strip() for cell in cells[3:-1]] == [
            f"{measure.low:g} to {measure.high:g}",
            better,
            "yes" * measure.needs_whole,
            measure.cost,
        ]


def test_the_reference_is_current():
    assert (ROOT / "docs/reference/api.md").read_text() == reference.page()


def test_every_snapshot_key_is_documented():
    page = (ROOT / "docs/reference/monitor.md").read_text()
    assert [key for key in Monitor().snapshot() if f"`{key}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for example in re.findall(r"`(examples/\S+)`", page.read_text()):
        assert (ROOT / example).exists()
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        assert (target := page.parent / path if path else page).exists()
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in target.read_text().lower()
