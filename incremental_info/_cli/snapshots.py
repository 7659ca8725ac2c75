"""A monitor's events and its result, on a terminal."""

import sys
from typing import Any

import click

from incremental_info._cli.output import print_csv, print_json
from incremental_info._cli.readings import ScorePrinter, shown_measures
from incremental_info._comparison.differences import KEYS as DIFFERENCES
from incremental_info._measures.registry import FEATURE_AMI
from incremental_info._reports.text import local_time
from incremental_info._stream.settings import Settings

_COUNTS = ("rows", "skipped", "total")
_UNSCORED_COUNTS = ("late", "pending", "unmatched", "duplicates")


def print_event(
    event: dict[str, Any], *, has_times: bool, zone: str | None, start: str = ""
) -> None:
    if event["kind"] == "warning":  # The monitor logs those itself.
        return
    moment = f"row {event['row']:,}"
    if has_times:
        moment += f" ({local_time(round(event['time'] * 1e6), zone):%Y-%m-%d %H:%M:%S %Z})"
    click.echo(f"{start}{event['kind'].capitalize()} at {moment}: {event['text']}", err=True)


def _print_for_people(snapshot: dict[str, Any], settings: Settings) -> None:
    verdict, names = snapshot["verdict"], list(snapshot["scores"])
    keys = *_COUNTS, *(key for key in _UNSCORED_COUNTS if snapshot[key]), "scores"
    ScorePrinter("table", names, many=False).print([{key: snapshot[key] for key in keys}])
    rivals = [{"model": name, **each} for name, each in snapshot["challengers"].items()]
    shown = shown_measures(settings.board, settings.measures, "table", is_wide=True)
    shown = (
        [x for x in (*shown, FEATURE_AMI.name) if x in names]
        if settings.labelled
        else [settings.headline.name]
    )
    groups = [
        {key: each[key] for key in ("group", "total", "loss", "scores")}
        for each in snapshot["groups"]
    ]
    if groups:
        click.echo()
        ScorePrinter("table", shown, many=False).print(groups)
    if rivals:
        click.echo()
        is_measured = settings.labelled or bool(settings.features)
        lines = [{**each, "agreement": each["agreement"]["nmi"]} for each in rivals]
        ScorePrinter("table", shown * is_measured, many=False, compares=is_measured).print(lines)
    click.echo(f"\n{verdict['text']}")
    for concern in verdict["concerns"][1:]:
        click.echo(f"Also: {concern['text']}")


def print_result(snapshot: dict[str, Any], settings: Settings, form: str) -> None:
    reading = {key: snapshot[key] for key in (*_COUNTS, "scores", *_UNSCORED_COUNTS, "verdict")}
    if form == "table":
        _print_for_people(snapshot, settings)
    elif form == "json":
        print_json(
            [
                reading
                | {
                    x: snapshot[x]
                    for x in ("groups", "challengers", "profiles", "summaries")
                    if snapshot[x]
                }
            ]
        )
    else:
        row = {key: reading[key] for key in _COUNTS} | snapshot["scores"]
        row |= {key: reading[key] for key in _UNSCORED_COUNTS} | {
            "verdict": reading["verdict"]["state"]
        }
        rivals = [{"model": name, **each} for name, each in snapshot["challengers"].items()]
        others = [
            {**each, **each["scores"], "rows": None} for each in (*snapshot["groups"], *rivals)
        ]
        header = [
            *row,
            *(
                x
                for x in ("group", "model", "loss", *DIFFERENCES)
                if any(x in each for each in others)
            ),
        ]
        print_csv([header, *([each.get(name) for name in header] for each in (row, *others))])
    sys.stdout.flush()
