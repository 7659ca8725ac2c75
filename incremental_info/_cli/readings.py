"""Prints readings: some counts, `scores` by name, and what was asked for beside them."""

import sys
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import click

from incremental_info._cli.output import cell_text, print_csv, print_json, print_table
from incremental_info._comparison.differences import KEYS as DIFFERENCES
from incremental_info._reports.scoreboard import Scoreboard
from incremental_info._reports.text import local_time, percent, printable

Reading = Mapping[str, Any]

_NESTED = ("scores", "intervals", "by_class", "by_cluster", "profiles", "summaries", *DIFFERENCES)
_FIGURES = ("corrected", "low", "high", "reliable")
_WORST, _MOST_PROFILES = 10, 50
_HEADLINE = ["nmi", "ami", "homogeneity", "completeness", "ari"]


def shown_measures(
    board: Scoreboard, named: Sequence[str] | None, form: str, *, is_wide: bool
) -> list[str]:
    """A table with a column for each measure has no room for all 21."""
    if form == "table" and is_wide and not named:
        return [name for name in _HEADLINE if name in board.names]
    return board.names


def _whole(weight: float) -> float:
    return int(weight) if weight.is_integer() else weight


def _interval_text(interval: Mapping[str, Any] | None) -> str:
    if interval is None or not interval["reliable"]:
        return interval["doubt"] if interval else "-"
    return f"{interval['low']:.4f} to {interval['high']:.4f}"


def _without_doubts(reading: Reading) -> Reading:
    if "intervals" not in reading:
        return reading
    each = reading["intervals"].items()
    return {**reading, "intervals": {name: {key: x[key] for key in _FIGURES} for name, x in each}}


def _print_blame(reading: Reading) -> None:
    whose = "".join(
        f", {key} {printable(reading[key])}" for key in ("group", "model") if key in reading
    )
    for key, noun, other in (("by_class", "class", "cluster"), ("by_cluster", "cluster", "class")):
        if entries := reading.get(key):
            click.echo(
                f"\nThe worst {min(_WORST, len(entries))} of {len(entries):,}, by {noun}{whose}:"
            )
            rows = [
                [
                    printable(each["label"])
                    + f" of {printable(each.get('version'))}" * ("version" in each),
                    _whole(each["weight"]),
                    printable(each["partner"]),
                    *(each[name] for name in ("overlap", "split", "mixed")),
                ]
                for each in entries[:_WORST]
            ]
            print_table([noun, "weight", f"main {other}", "overlap", "split", "mixed"], rows)
    if summaries := reading.get("summaries"):
        click.echo(f"\nThe words and examples of the largest clusters{whose}:")
        for name, each in islice(summaries.items(), _MOST_PROFILES):
            click.echo(f"\nCluster {name}: {', '.join(each['words']) or 'no word stands out'}")
            for example in each["examples"]:
                click.echo(f"  {printable(example, 200)}")
    profiles = reading.get("profiles", {})
    if any(profiles.values()) or (profiles and not summaries):
        click.echo(
            f"\nWhat sets the largest {min(_MOST_PROFILES, len(profiles))} of "
            f"{len(profiles):,} clusters apart{whose}:"
        )
        rows = [
            [name * (not place), *each]
            for name, traits in islice(profiles.items(), _MOST_PROFILES)
            for place, each in enumerate(
                [(x["text"], percent(x["share"]), percent(x["overall"])) for x in traits]
                or [("nothing", "", "")]
            )
        ]
        print_table(["cluster", "trait", "of its rows", "of all rows"], rows)


def _difference_text(reading: Reading) -> str | None:
    gain, low, high = (reading.get(key) for key in DIFFERENCES)
    return (
        None
        if gain is None
        else f"{gain:+.4f}" + ("" if low is None else f" ({low:+.4f} to {high:+.4f})")
    )


class ScorePrinter:
    def __init__(
        self,
        form: str,
        measures: Sequence[str],
        *,
        many: bool,
        zone: str | None = None,
        compares: bool = False,
    ) -> None:
        """`many` says that more readings may follow; `compares`, that some are challengers'."""
        self._form, self._measures, self._many, self._zone = form, measures, many, zone
        self._started, self._compares = False, compares

    def _counts(self, reading: Reading) -> dict[str, Any]:
        row = {name: value for name, value in reading.items() if name not in _NESTED}
        if "time" in row:
            row["time"] = local_time(round(row["time"] * 1e6), self._zone).isoformat()
        if self._form == "table":
            row["total"] = _whole(row["total"])
            row |= {"group": printable(row["group"], 300)} if "group" in row else {}
        return row

    def _flat(self, reading: Reading) -> dict[str, Any]:
        row, intervals = self._counts(reading), reading.get("intervals")
        for name in self._measures:
            row[name] = reading["scores"].get(name)
            if intervals is not None and self._form == "csv":
                row |= {f"{name}_{key}": intervals.get(name, {}).get(key) for key in _FIGURES}
            elif intervals is not None and name == self._measures[0]:
                row["95% interval".ljust(16)] = _interval_text(intervals.get(name))
        if self._compares and self._form == "csv":
            row |= {key: reading.get(key) for key in DIFFERENCES}
        elif self._compares:
            row["against the first"] = _difference_text(reading)
        return row

    def _print_one(self, reading: Reading) -> None:
        counts = self._counts(reading).items()
        click.echo(", ".join(f"{name} {cell_text(value)}" for name, value in counts) + "\n")
        rows = [[name, value] for name, value in reading["scores"].items()]
        if intervals := reading.get("intervals"):
            rows = [[name, value, _interval_text(intervals.get(name))] for name, value in rows]
        print_table(["measure", "value", *["95% interval"] * bool(intervals)], rows)

    def _print_lines(self, rows: list[dict[str, Any]]) -> None:
        """As they come, under one header."""
        lines = [list(rows[0])] * (not self._started) + [list(row.values()) for row in rows]
        if self._form == "csv":
            print_csv(lines)
            return
        widths = [25 if name == "time" else max(len(name), 10) for name in rows[0]]
        for line in lines:
            cells = (cell_text(x).rjust(width) for x, width in zip(line, widths, strict=True))
            sys.stdout.write("  ".join(cells) + "\n")

    def print(self, readings: Sequence[Reading]) -> None:
        """The readings of one moment."""
        if self._form == "json" or not readings:
            print_json(map(_without_doubts, readings))
            return
        is_named = "model" in readings[0] or "group" in readings[0]
        if self._form == "csv" or (self._many and not is_named):
            self._print_lines([self._flat(reading) for reading in readings])
        elif is_named:
            rows = [self._flat(reading) for reading in readings]
            # What is the same for all is said once, above.
            names = [key for key in ("time", "rows", "skipped", "model") if key in rows[0]]
            shared = [key for key in names if len({row[key] for row in rows}) == 1]
            title = ", ".join(f"{key} {cell_text(rows[0][key])}" for key in shared)
            click.echo("\n" * self._started + f"{title}\n\n" * bool(title), nl=False)
            header = [key for key in rows[0] if key not in shared]
            print_table(header, [[row[key] for key in header] for row in rows])
        else:
            self._print_one(readings[0])
        self._started = True
        for reading in readings:
            _print_blame(reading)
