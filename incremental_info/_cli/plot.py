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
from incremental_info._reports.heat_map import heat_map
from incremental_info._reports.text import printable
from incremental_info._state.atomic_write import write_atomically
from incremental_info._tables import Contingency

_MOST_POINTS = 1000


def plot_path(text: str) -> Path:
    path = output_path(text)
    if path.suffix.lower() not in (".png", ".svg"):
        raise ValueError(f"{text} must end in .png or .svg")
    if importlib.util.find_spec("matplotlib") is None:
        raise ValueError("plots need matplotlib: install the extra, as in pip install '.[plot]'")
    return path


class Curves:
    """Evenly spaced readings of a stream of unknown length, in bounded memory."""

    def __init__(self, measures: list[str]) -> None:
        self.step = 1
        self._measures = measures
        self._points: dict[int, list[float | None]] = {}

    def add(self, rows: int, scores: Mapping[str, float | None]) -> None:
        if len(self._points) == _MOST_POINTS:
            self.step *= 2
            self._points = {n: point for n, point in self._points.items() if n % self.step == 0}
        self._points[rows] = [scores.get(name) for name in self._measures]

    def draw(self, axes: Any) -> None:
        values = np.array(list(self._points.values()), float).reshape(-1, len(self._measures))
        for place, (name, curve) in enumerate(zip(self._measures, values.T, strict=True)):
            if not np.isnan(curve).all():
                style = ("-", "--", ":")[place // 10]
                axes.plot(list(self._points), curve, style, label=name, linewidth=1.4)
        axes.set(title="Scores over the stream", xlabel="rows scored", ylabel="score")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.locator_params(axis="x", nbins=6, integer=True)
        axes.grid(alpha=0.3)
        if axes.lines:
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=3, frameon=False)


def _draw_heat_map(axes: Any, table: Contingency, true: str, pred: str) -> None:
    grid = heat_map(table, most=30)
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


def write_plot(path: Path, curves: Curves, table: Contingency, true: str, pred: str) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    image = io.BytesIO()
    # A label with dollar signs stays text, and a glyph that the font lacks is no error.
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(figsize=(12, 5.2), layout="constrained")
        left, right = figure.subplots(1, 2, width_ratios=[5, 4])
        curves.draw(left)
        _draw_heat_map(right, table, true, pred)
        figure.savefig(image, format=path.suffix[1:].lower(), dpi=120)
    write_atomically(path, image.getvalue())
