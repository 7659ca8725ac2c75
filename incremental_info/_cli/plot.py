"""`--plot`: the scores over the stream, and the contingency table at its end."""

import importlib.util
import io
import math
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from incremental_info._cli.options import output_path
from incremental_info._core.base.windowed import NEVER
from incremental_info._core.tables.readers import OrNan
from incremental_info._core.tables.table import Reader
from incremental_info._data.samples import Samples
from incremental_info._data.types import Array
from incremental_info._measures.registry import PAIR_MEASURES, find_measures, make_readers
from incremental_info._reports.heat_map import heat_map
from incremental_info._reports.history import History
from incremental_info._reports.text import printable
from incremental_info._state.atomic_write import write_atomically
from incremental_info._tables import Contingency
from incremental_info._windows import Window

# A line breaks at a silence of this many times the usual step, or at any among buckets this busy.
_GAP, _BUSY = 4, 10


def plot_path(text: str) -> Path:
    path = output_path(text)
    if path.suffix.lower() not in (".png", ".svg"):
        raise ValueError(f"{text} must end in .png or .svg")
    if importlib.util.find_spec("matplotlib") is None:
        raise ValueError("plots need matplotlib: install the extra, as in pip install '.[plot]'")
    return path


class Curves:
    """A table of its own, and the history of its scores."""

    def __init__(
        self, measures: list[str], options: Mapping[str, Any], window: Window, zone: str | None
    ) -> None:
        self.table, self._zone = Contingency(window), zone
        readers = make_readers(find_measures(PAIR_MEASURES, measures), options)
        self._readers: list[Reader] = [OrNan(reader) for reader in readers.values()]
        self._history = History(list(readers), window)
        self._rows, self._clock = 0, NEVER

    def add(self, samples: Samples) -> None:
        """A row without a time stands at the latest so far, or else at the first."""
        if not samples.length:
            return
        times, clocks = samples.times, None
        if times is not None and max(self._clock, times.max()) > NEVER:
            earliest = self._clock if self._clock > NEVER else times[times > NEVER][0]
            clocks = np.maximum.accumulate(times.clip(earliest))
            self._clock = int(clocks[-1])
        plan = self._history.plan(self._rows, samples.length, clocks)
        samples = Samples(
            samples.sources[-2:], samples.weights, times if self.table._timed else None
        )
        self._history.add(plan, self.table._feed(samples, self._readers, plan.stops))
        self._rows += samples.length

    def draw(self, axes: Any) -> None:
        history = self._history.read()
        xs = np.array(history["time" if self._history.by_time else "row"], float)
        sizes = np.diff(history["row"], prepend=0)
        drawn = (sizes > 0) | _in_a_gap(sizes)
        if self._history.by_time:
            ends = np.append(1e6 * xs[1:], self._clock)  # Where each last reading was taken.
            xs = ends.astype(np.int64).astype("datetime64[us]")
        for place, (name, curve) in enumerate(history["curves"].items()):
            low, high, last = (np.array(curve[key], float)[drawn] for key in curve)
            if not np.isnan(last).all():
                style = ("-", "--", ":")[place // 10]
                alone = np.isnan(np.append(np.nan, last[:-1])) & np.isnan(
                    np.append(last[1:], np.nan)
                )
                marks = {"marker": ".", "markevery": alone.tolist()}
                (line,) = axes.plot(xs[drawn], last, style, label=name, linewidth=1.4, **marks)
                axes.fill_between(xs[drawn], low, high, color=line.get_color(), alpha=0.25, lw=0)
        axes.set(title="Scores over the stream", xlabel="rows scored", ylabel="score")
        if self._history.by_time:
            dates: Any = importlib.import_module("matplotlib.dates")
            axes.xaxis.set_major_locator(locator := dates.AutoDateLocator(self._zone or "UTC"))
            axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, self._zone or "UTC"))
            axes.set_xlabel(f"time ({self._zone or 'UTC'})")
        else:
            axes.xaxis.set_major_formatter("{x:,.0f}")
            axes.locator_params(axis="x", nbins=6, integer=True)
        axes.grid(alpha=0.3)
        if axes.lines:
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=3, frameon=False)


def _in_a_gap(sizes: Array) -> Array:
    """The first bucket of each silence that is far longer than those on either side of it."""
    from scipy.ndimage import median_filter

    places = np.flatnonzero(sizes)
    steps = np.diff(places)
    gaps = np.zeros(len(sizes), bool)
    if len(steps):
        usual = median_filter(steps, 9, mode="mirror")
        is_busy = (usual == 1) & (median_filter(sizes[places[:-1]], 9, mode="mirror") >= _BUSY)
        gaps[places[:-1][steps > np.where(is_busy, 1, _GAP * usual)] + 1] = True
    return gaps


def _draw_heat_map(axes: Any, table: Contingency, true: str, pred: str) -> None:
    grid = heat_map(table, 30, 30)
    axes.set(title="Weight in each cell at the end", xlabel=pred, ylabel=true)
    if not grid["rows"]:
        axes.set(xticks=[], yticks=[])
        return
    cells = np.array(grid["cells"])
    # Pooled cells would otherwise take the whole colour scale.
    named = cells[: -1 if grid["pooled"][0] else None, : -1 if grid["pooled"][1] else None]
    image = axes.imshow(
        np.where(cells > 0, cells, math.nan), cmap="Blues", aspect="auto", vmin=0, vmax=named.max()
    )
    axes.figure.colorbar(image, extend="max" if cells.max() > named.max() else "neither")
    for ticks, labels in ((axes.set_yticks, grid["rows"]), (axes.set_xticks, grid["columns"])):
        ticks(range(len(labels)), [printable(label, 18) for label in labels], fontsize=8)
    if sum(map(len, grid["columns"])) > 40:
        axes.tick_params(axis="x", labelrotation=90)


def write_plot(path: Path, curves: Curves, true: str, pred: str) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    image = io.BytesIO()
    # A label with dollar signs stays text, and a glyph that the font lacks is no error.
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(figsize=(12, 5.2), layout="constrained")
        left, right = figure.subplots(1, 2, width_ratios=[5, 4])
        curves.draw(left)
        _draw_heat_map(right, curves.table, true, pred)
        figure.savefig(image, format=path.suffix[1:].lower(), dpi=120)
    write_atomically(path, image.getvalue())
