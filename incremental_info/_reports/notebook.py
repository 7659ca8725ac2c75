"""A table as a notebook shows it."""

import math
from html import escape

from incremental_info._core.tables.table import Table
from incremental_info._reports.heat_map import heat_map
from incremental_info._reports.scoreboard import Scoreboard
from incremental_info._reports.text import printable

_MEASURES = ["nmi", "homogeneity", "completeness", "ari", "purity"]
# Jupyter would set what stands between two dollar signs as mathematics.
_NO_MATHS = 'class="tex2jax_ignore mathjax_ignore"'


def _heading(name: str) -> str:
    return f'<th title="{escape(name)}">{escape(printable(name, 30))}</th>'


def _cell(weight: float, total: float) -> str:
    depth = 0.08 + 0.62 * math.sqrt(weight / total) if weight else 0
    text = f"{weight:,.0f}" if weight.is_integer() else f"{weight:.3g}"
    return f'<td style="background: rgba(42, 120, 214, {depth:.2f})">{text * bool(weight)}</td>'


def as_html(table: Table, title: str) -> str:
    with table._guard:
        scores = Scoreboard(_MEASURES, {}, None, lenient=True).read(table)
        grid = heat_map(table, 20, 20)
    shown = [f"{name} <b>{value:.4f}</b>" for name, value in scores.items() if value is not None]
    head = "".join(map(_heading, ["class / cluster", *grid["columns"]]))
    body = "".join(
        f"<tr>{_heading(name)}{''.join(_cell(weight, sum(row)) for weight in row)}</tr>"
        for name, row in zip(grid["rows"], grid["cells"], strict=True)
    )
    cells = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>" * bool(body)
    return f"<div {_NO_MATHS}><p>{escape(title)}</p><p>{', '.join(shown)}</p>{cells}</div>"
