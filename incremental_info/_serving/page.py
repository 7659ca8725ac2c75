"""What the page shows, in views, so that it can ask for those in view alone."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict
from typing import Any, NamedTuple

from incremental_info._cube import Cube
from incremental_info._data.columns import joined, relabelled
from incremental_info._differences import KEYS as DIFFERENCES
from incremental_info._measures.blame import FEWEST_TO_JUDGE
from incremental_info._measures.registry import FEATURE_AMI, SCORES, Measure
from incremental_info._reports.heat_map import heat_map
from incremental_info._reports.scoreboard import Scoreboard
from incremental_info._reports.text import distinct_names, printable, sentence
from incremental_info._serving.event_list import listed_events
from incremental_info._stream.curve import Curve
from incremental_info._stream.parts.challengers import Challengers
from incremental_info._stream.parts.clusters import Clusters
from incremental_info._stream.parts.columns import Columns
from incremental_info._stream.parts.profiles import Profiles
from incremental_info._stream.parts.quality import Quality
from incremental_info._stream.parts.scores import Scores
from incremental_info._stream.parts.segments import Segments
from incremental_info._stream.pipeline import Pipeline
from incremental_info._stream.record.events import as_plain
from incremental_info._stream.record.periods import Period
from incremental_info._stream.settings import Settings
from incremental_info._stream.stream import Stream

_MOST_LISTED, _MOST_CAUSES, _MOST_PARTNERS = 2000, 5, 6
# An interval costs a read for each cell, and the stream waits meanwhile.
_MOST_CELLS, _MOST_COSTLY_CELLS = 30_000, 1000
_POINTS_IN_OVERVIEW = 80


class Held(NamedTuple):
    """A stream, while its lock is held; and the past periods to show, or None for the window."""

    stream: Stream
    pipeline: Pipeline
    periods: list[Period] | None

    @property
    def settings(self) -> Settings:
        return self.stream.settings

    @property
    def cube(self) -> Cube:
        if not self.settings.labelled:
            return Cube.of_cells(())
        if self.periods is None:
            return self.pipeline.part(Scores).memory.tables.cube()
        return self.pipeline.past.cube(self.periods).without_groups()

    def board(self, measure: Measure) -> Scoreboard:
        return Scoreboard([measure.name], self.settings.options, None, lenient=True)

    def headline_score(self) -> float | None:
        settings, pipeline = self.settings, self.pipeline
        if settings.labelled:
            tables = pipeline.part(Scores).memory.tables
            return tables.read(self.board(settings.headline))[settings.headline.name]
        if settings.features:
            return pipeline.part(Profiles).score()
        return pipeline.part(Clusters).counts()["cluster_entropy"]  # type: ignore[no-any-return]


def _described(measure: Measure, settings: Settings) -> dict[str, Any]:
    return {
        "name": measure.name,
        "title": measure.title,
        "unit": settings.unit if measure.option == "base" else None,
        "better": {True: "higher", False: "lower", None: None}[measure.bigger_is_better],
    }


def _with_interval(held: Held) -> dict[str, Any]:
    measure, score = held.settings.headline, held.headline_score()
    if not held.settings.labelled:
        return {"score": score}
    table, most = (
        held.pipeline.part(Scores).memory.tables.lone_table(),
        _MOST_COSTLY_CELLS // (10 if measure.from_cells else 1),
    )
    doubt = "too many cells for a live interval"
    if table is None:
        doubt = "the mean of its versions"
    elif score is None or not table._is_whole():
        doubt = "no interval, as the counts are not whole"
    elif table._cell_count() <= (most if measure.is_costly else _MOST_CELLS):
        options = {x: y for x, y in held.settings.options.items() if x == measure.option}
        recent = held.pipeline.part(Quality).recent_pairs()
        estimate, doubt = table._estimate(measure.name, 0.95, options, recent)  # type: ignore[assignment]
        if estimate.reliable:
            return asdict(estimate)
    return {"score": score, "doubt": doubt}


def _top(held: Held) -> dict[str, Any]:
    settings, status, recorder = held.settings, held.stream.status(), held.pipeline.recorder
    scores = [curve for curve in recorder.curves if curve.is_score]
    return {
        **{key: value for key, value in status.items() if key != "alarm_counts"},
        "settings": {
            "window": as_plain(settings.span),
            **{
                x: getattr(settings, x)
                for x in ("labelled", "prediction", "by", "challengers", "model_version", "text")
            },
            "has_features": bool(settings.features),
        },
        "zone": settings.zone,
        "by_time": recorder.history.by_time,
        "widest_bucket": recorder.history.widest_bucket(),
        "headline": _described(settings.headline, settings) | _with_interval(held),
        "unit": settings.unit,
        "is_weighted": held.pipeline.is_weighted,
        "feature_ami": held.pipeline.part(Profiles).score()
        if settings.labelled and settings.features
        else None,
        "curves": [
            *(each.text for each in scores if each.model is None),
            "total",
            "clusters",
            "new_clusters",
            "unassigned",
        ],
        "challenger_curves": [each.text for each in scores if each.model is not None],
    }


def _measures(held: Held) -> list[dict[str, Any]]:
    scores = held.pipeline.part(Scores if held.settings.labelled else Clusters).summary()["scores"]
    if held.settings.features:
        scores = {**scores, FEATURE_AMI.name: held.pipeline.part(Profiles).score()}
    return [_described(SCORES[x], held.settings) | {"score": y} for x, y in scores.items()]


def _with_versions(cube: Cube) -> Cube:
    """Where there are several, each cluster's name says which it is of."""
    if len(cube.versions.counts()) < 2:
        return cube
    codes, labels = joined([cube.pred, cube.versions])
    return cube._replace(pred=relabelled(codes, [" of ".join(map(printable, x)) for x in labels]))


def _blame(held: Held, side: str) -> dict[str, Any]:
    cube, unit = _with_versions(held.cube), held.settings.nats_per_unit
    entries, total = cube.breakdown(side), float(cube.weights.sum())
    partners: defaultdict[Any, list[tuple[float, Any]]] = defaultdict(list)
    for (true, pred), weight in cube.table().cells().items():
        own, other = (true, pred) if side == "true" else (pred, true)
        partners[own].append((weight, other))
    others = sorted({other for each in partners.values() for _, other in each}, key=repr)
    other_names = dict(zip(others, distinct_names(others), strict=True))
    listed = sorted(entries[:_MOST_LISTED], key=lambda entry: repr(entry["label"]))
    rows = []
    for name, entry in zip(distinct_names(each["label"] for each in listed), listed, strict=True):
        weight = entry["weight"] or math.inf
        largest = sorted(partners[entry["label"]], key=lambda x: (-x[0], other_names[x[1]]))
        rows.append(
            {
                "name": name,
                "weight": entry["weight"],
                "is_small": entry["weight"] < FEWEST_TO_JUDGE,
                "overlap": entry["overlap"],
                **{part: entry[part] * total / weight / unit for part in ("split", "mixed")},
                "partners": [(other_names[x], n / weight) for n, x in largest[:_MOST_PARTNERS]],
                "partner_count": len(largest),
            }
        )
    return {"rows": rows, "count": len(entries)}


def _period(held: Held) -> dict[str, Any]:
    """Which rows the blame, the segments and the map are of, and what was worse there."""
    past = held.pipeline.past
    periods = held.stream.periods(None, None) if held.periods is None else held.periods
    start, end = past.ends_of(periods)
    causes = [sentence(each["text"]) for each in past.causes(periods)]
    if held.periods is None:  # The card must agree with the verdict above it.
        causes = held.pipeline.emitter.verdict.causes(held.pipeline.received) or causes
    return {
        "is_past": held.periods is not None,
        "start": start,
        "end": end,
        "causes": causes[:_MOST_CAUSES],
    }


def _profiles(held: Held) -> dict[str, Any]:
    found, is_of_the_baseline = held.pipeline.description_of(held.periods or [])
    rows = [
        {"name": name, "share": None, "traits": [], "words": [], "examples": []}
        | found.profiles.get(name, {})
        | found.summaries.get(name, {})
        for name in {**found.profiles, **found.summaries}
    ]
    emitter = held.pipeline.emitter
    as_of = {"row": found.row, "time": emitter.dating(held.pipeline.received)(found.row)}
    return {"rows": rows, "count": len(rows), "of_baseline": as_of if is_of_the_baseline else None}


def _drift(held: Held) -> dict[str, Any]:
    concerns = {each.column: each for each in held.pipeline.concerns() if each.column}
    rows, columns = [], held.pipeline.part(Columns).by_name
    for name, (key, column) in zip(distinct_names(columns), columns.items(), strict=True):
        summary, since = column.summary(), column.memory.reference_since
        rows.append(
            {
                "name": name,
                "curve": Curve("js", key).text,
                "concern": as_plain(concerns.get(key)),
                "collected": column.memory.first_window.length if column.memory.first_window else 0,
                "reference": since and {"row": since[0], "time": since[1] / 1e6},
                **{
                    x: summary.get(x)
                    for x in ("has_reference", "renumbered", "excess", "unseen", "moved")
                },
                **{x: summary[x] for x in summary if x.endswith("mutual_info")},
                **{x: (summary["scores"] or {}).get(x) for x in ("js", "psi")},
            }
        )
    return {"rows": rows, "count": len(rows)}


def _groups(held: Held) -> dict[str, Any]:
    """Chance flatters the NMI of a small group, so where it can be, AMI is given in its place."""
    settings, measure = held.settings, held.settings.headline
    if measure.name == "nmi" and not settings.measures and not (held.cube.weights % 1).any():
        measure = SCORES["ami"]
    board = held.board(measure) if settings.labelled else settings.board
    if held.periods is None:
        groups = held.pipeline.part(Segments).read(board) if settings.by else []
    else:
        groups = held.pipeline.past.groups(held.periods, board)
    concerns = [x.group for x in held.pipeline.concerns() if x.kind == "segment"]
    listed = sorted(groups[:_MOST_LISTED], key=lambda group: repr(group["group"]))
    rows = [
        {
            "name": name,
            "weight": each["total"],
            "score": each["scores"].get(measure.name),
            "loss": each["loss"] and each["loss"] / settings.nats_per_unit,
            "is_broken": held.periods is None and each["group"] in concerns,
            **{key: each.get(key) for key in ("rows", "last_row", "last_time")},
        }
        for name, each in zip(
            distinct_names(group["group"] for group in listed), listed, strict=True
        )
    ]
    return {"rows": rows, "count": len(groups), "measure": _described(measure, settings)}


def _challengers(held: Held) -> dict[str, Any]:
    found, measure = (
        held.pipeline.part(Challengers).summary()["challengers"],
        held.settings.headline,
    )
    rows = [
        {"name": name, "weight": each["total"], "score": each["scores"].get(measure.name)}
        | each["agreement"]
        | {key: each[key] for key in DIFFERENCES}
        for name, each in zip(distinct_names(found), found.values(), strict=True)
    ]
    return {"rows": rows, "count": len(rows)}


VIEWS: dict[str, Callable[[Held], Any]] = {
    "top": _top,
    "measures": _measures,
    "period": _period,
    "classes": lambda held: _blame(held, "true"),
    "clusters": lambda held: _blame(held, "pred"),
    "map": lambda held: heat_map(_with_versions(held.cube).table(), 100, 300),
    "profiles": _profiles,
    "drift": _drift,
    "groups": _groups,
    "challengers": _challengers,
    "events": lambda held: listed_events(held.stream, held.pipeline),
}
# These follow the range on the chart.
OF_A_RANGE = ("period", "classes", "clusters", "map", "groups", "profiles")


def view(stream: Stream, name: str, start: int | None = None, end: int | None = None) -> Any:
    with stream.reading() as pipeline:
        periods = None if start is None and end is None else stream.periods(start, end)
        return VIEWS[name](Held(stream, pipeline, periods))


def overview(stream: Stream) -> dict[str, Any]:
    """A stream's line among several."""
    with stream.reading() as pipeline:
        name, status = stream.settings.headline.name, stream.status()
        curve = stream.history(None, None, _POINTS_IN_OVERVIEW, [name])["curves"][name]["last"]
        score = Held(stream, pipeline, None).headline_score()
        return {
            "measure": name,
            "score": score,
            "curve": curve,
            "rows": status["rows"] - status["late"],
            **{x: status[x] for x in ("verdict", "age")},
        }
