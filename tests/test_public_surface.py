"""Whatever is public has to keep working, so it changes only on purpose, and only by growing.

After such a change: python -m tests.test_public_surface > tests/data/public_surface.txt
"""

import ast
import inspect
import pickle
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest

import incremental_info as ii
from incremental_info import drift, feature_selection, metrics, stats
from incremental_info._cli import main
from tests.helpers.surface import PACKAGE, own_members, public_objects, signature

DATA = Path(__file__).parent / "data"


def surface():
    for name, thing in public_objects():
        yield name + signature(thing.__init__ if inspect.isclass(thing) else thing)
        for member in own_members(thing):
            value = getattr(thing, member)
            yield f"  {member}{signature(value) if callable(value) else ''}"
    for node in ast.parse((PACKAGE / "spark.py").read_text()).body:
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
            names = [[a.arg for a in part] for part in (node.args.args, node.args.kwonlyargs)]
            yield f"spark.{node.name}({', '.join([*names[0], '*', *names[1]])})"
    for name in main.list_commands(None):
        flags = [flag for each in main.get_command(None, name).params for flag in each.opts]
        yield f"incremental-info {name} {' '.join(flags)}"


def test_the_surface_is_as_pinned():
    assert list(surface()) == (DATA / "public_surface.txt").read_text().splitlines()


def test_everything_public_has_an_example():
    assert [name for name, thing in public_objects() if ">>>" not in (thing.__doc__ or "")] == []


def test_importing_loads_no_heavy_library():
    code = "import sys, incremental_info; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "numpy" in loaded
    assert not {"river", "scipy", "pyarrow", "pandas", "click", "msgspec"} & set(loaded)


def test_scoring_a_plain_csv_loads_no_heavy_library(tmp_path):
    (path := tmp_path / "log.csv").write_text("y,c\n" + "a,1\nb,2\n" * 500)
    command = "-X", "importtime", "-m", "incremental_info", "score", path, "--true=y", "--pred=c"
    result = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True)
    loaded = result.stderr.split()
    assert "pyarrow" in loaded
    assert not {"river", "scipy", "pandas", "pyarrow.compute"} & set(loaded)


def pickled_objects():
    """What the kept pickle holds, each with how to feed and read it. Never change these."""
    window, bins = ii.Sliding(timedelta(seconds=20)), ii.Bins([0, 2, 5])

    def pair(each, n):
        each.update(n % 3, n * n % 7, t=n)

    def single(each, n):
        each.update(n * n % 7, t=n)

    def row(each, n):
        each.learn_one({"a": n % 3, "b": n * n % 7 / 2, "c": n % 2}, n % 6, t=n)

    return [
        (ii.Contingency(window), pair, lambda each: each.scores()),
        (ii.Counts(ii.Fading(4)), single, lambda each: each.scores()),
        (metrics.VBeta(beta=2, window=window), pair, None),
        (metrics.Report(["nmi", "q0"]), pair, None),
        (metrics.BlockMean(metrics.AdjustedRand(), 7), pair, None),
        (metrics.LogLoss(window=window), lambda m, n: m.update(n % 2, 1 / (n + 2), t=n), None),
        (stats.MutualInfo(bins=bins), pair, None),
        (stats.DifferentialEntropy(bins), single, None),
        (stats.ConditionalMutualInfo(), lambda s, n: s.update(n % 2, n % 4, n % 3), None),
        (drift.Divergence({1: 2, 2: 1}, bins=bins, pseudocount=1), single, lambda d: d.scores()),
        (drift.InfoDrift(), lambda d, n: d.update(n // 230), lambda d: d.last_change),
        (feature_selection.MutualInfoSelector(2, window=window, n_bins=3), row, lambda s: s.scores),
        (feature_selection.EntropySelector(2, n_bins=30), row, lambda s: s.scores),
    ]


def test_the_kept_pickle_of_format_1_loads():
    """Its objects have had the first 220 samples."""
    kept = pickle.loads((DATA / "format_1" / "objects.pickle").read_bytes())
    for loaded, (fresh, feed, read) in zip(kept, pickled_objects(), strict=True):
        read = read or (lambda each: each.get())
        for n in range(235):
            for each in [fresh] if n < 220 else [fresh, loaded]:
                feed(each, n)
        assert read(loaded) == pytest.approx(read(fresh), abs=1e-12), type(fresh)


if __name__ == "__main__":
    print(*surface(), sep="\n")
