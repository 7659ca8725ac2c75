"""What the page shows, in views, so that it can ask for those in view alone."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict
from typing import Any, NamedTuple

from incremental_info._comparison.differences import KEYS as DIFFERENCES
from incremental_info._comparison.differences import ranking_measure
from incremental_info._data.columns import joined, relabelled
from incremental_info._keyed.cube import Cube
from incremental_info._measures.blame import FEWEST_TO_JUDGE
from incremental_info._measures.meanings import MEANINGS, short_name
from incremental_info._measures.registry import FEATURE_AMI, SCORES, Measure
from incremental_info._reports.heat_map import heat_map
from incremental_info._reports.scoreboard import Scoreboard
from incremental_info._reports.text import distinct_names, plain_key, printable, sentence
from incremental_info._serving.event_list import listed_events, listed_incidents
from incremental_info._stream.curve import Curve
from incremental_info._stream.parts.challengers import Challengers
from incremental_info._stream.parts.clusters import Clusters
from incremental_info._stream.parts.columns import DriftColumns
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
_MOST_CELLS = 1000
_POINTS_IN_OVERVIEW = 80


class LockedStream(NamedTuple):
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
            return self.pipeline.part(Scores).state.table.cube()
        return self.pipeline.past.cube(self.periods).without_groups()

    def board(self, measure: Measure) -> Scoreboard:
        return Scoreboard([measure.name], self.settings.options, None, lenient=True)

    @property
    def shown_periods(self) -> list[Period]:
        return self.stream.periods(None, None) if self.periods is None else self.periods

    def causes(self) -> list[dict[str, Any]]:
        """Those of the window must agree with the verdict."""
        pipeline = self.pipeline
        found = pipeline.emitter.verdict.causes(pipeline.received) if self.periods is None else []
        return found or pipeline.past.causes(self.shown_periods)

    @property
    def judged_by(self) -> Measure:
        """The measure of the verdict."""
        return SCORES["ami"] if self.settings.labelled else self.settings.headline

    def score(self, measure: Measure) -> float | None:
        """Of the window."""
        pipeline = self.pipeline
        if measure == FEATURE_AMI:
            return pipeline.part(Profiles).score()
        if self.settings.labelled:
            return pipeline.part(Scores).state.table.scores(self.board(measure))[measure.name]
        return pipeline.part(Clusters).counts()["cluster_entropy"]  # type: ignore[no-any-return]

    def headline(self) -> dict[str, Any]:
        """Fractional counts have no AMI, so the latest rows then stand for the window."""
        score, rows = self.score(self.judged_by), None
        if score is None and self.settings.labelled and self.score(SCORES["nmi"]) is not None:
            score, rows = self.pipeline.part(Quality).latest_ami()
        if self.judged_by == FEATURE_AMI:
            rows = self.pipeline.part(Profiles).rows_in_window()
        return _described(self.judged_by, self.settings) | {"score": score, "latest_rows": rows}

    def main_curve(self) -> str:
        """The challengers have curves only for the first of the user's measures."""
        name, curves = self.judged_by.name, self.pipeline.recorder.curves
        is_drawn = Curve(name) in curves and self.score(self.judged_by) is not None
        return name if is_drawn and not self.settings.challengers else self.settings.headline.name


def _described(measure: Measure, settings: Settings) -> dict[str, Any]:
    return {
        "name": measure.name,
        "short": short_name(measure),
        "title": measure.title,
        "meaning": MEANINGS[measure.name],
        "unit": settings.unit if measure.option == "base" else None,
        "better": {True: "higher", False: "lower", None: None}[measure.bigger_is_better],
    }


def _interval(held: LockedStream) -> dict[str, Any]:
    """Of the window's AMI, where it has one that can be trusted."""
    if not held.settings.labelled or held.score(held.judged_by) is None:
        return {}
    table = held.pipeline.part(Scores).state.table.lone_table()
    if table is None:
        return {"doubt": "the mean of the model's versions"}
    if table._cell_count() > _MOST_CELLS:
        return {}
    options = {"average_method": held.settings.average_method}
    recent = held.pipeline.part(Quality).recent_pairs()
    estimate, doubt = table._estimate("ami", 0.95, options, recent)
    return asdict(estimate) if estimate.reliable else {"doubt": f"no interval: {doubt}"}


def _top(held: LockedStream) -> dict[str, Any]:
    settings, status, recorder = held.settings, held.stream.status(), held.pipeline.recorder
    scores = [curve for curve in recorder.curves if curve.is_score]
    others = [settings.headline, *[FEATURE_AMI] * bool(settings.features)]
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
        "headline": held.headline() | _interval(held),
        "unit": settings.unit,
        "is_weighted": held.pipeline.is_weighted,
        "other_scores": [
            _described(each, settings) | {"score": held.score(each)}
            for each in dict.fromkeys(others)
            if each != held.judged_by
        ],
        "main_curve": held.main_curve(),
        "challenger_measure": settings.headline.name,
        "measures": {x.text: _described(SCORES[x.text], settings) for x in scores if not x.model},
        "curves": [
            *(each.text for each in scores if each.model is None),
            "total",
            "clusters",
            "new_clusters",
            "unassigned",
        ],
        "challenger_curves": [each.text for each in scores if each.model is not None],
    }


def _measures(held: LockedStream) -> list[dict[str, Any]]:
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


def _losses_per_row(cube: Cube, side: str) -> dict[Any, float]:
    total, entries = float(cube.weights.sum()), cube.breakdown(side)
    return {
        x["label"]: (x["split"] + x["mixed"]) * total / x["weight"] for x in entries if x["weight"]
    }


def _blame(held: LockedStream, side: str) -> dict[str, Any]:
    """Each class or cluster, with its loss now and in the baseline."""
    found = held.pipeline.past.comparison_of(held.shown_periods) if held.settings.labelled else None
    baseline = found.baseline if found else None
    # After a retrain a cluster's number says nothing of its past.
    if found and side == "pred" and found.is_retrained:
        baseline = None
    before = {}
    if baseline is not None:
        plain = baseline.without_groups()
        before = _losses_per_row(plain.without_versions() if side == "pred" else plain, side)
    blamed = [each["label"] for each in held.causes()]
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
                "is_worse": side == "true" and plain_key(entry["label"]) in blamed,
                "baseline": before[entry["label"]] / unit if entry["label"] in before else None,
                **{part: entry[part] * total / weight / unit for part in ("split", "mixed")},
                "partners": [(other_names[x], n / weight) for n, x in largest[:_MOST_PARTNERS]],
                "partner_count": len(largest),
            }
        )
    return {"rows": rows, "count": len(entries), "has_baseline": baseline is not None}


def _period(held: LockedStream) -> dict[str, Any]:
    """Which rows the blame, the segments and the map are of, and what was worse there."""
    past = held.pipeline.past
    periods = held.shown_periods
    (start, end), found = past.ends_of(periods), past.comparison_of(periods)
    causes = [
        {"text": sentence(x["text"]), "began_time": x.get("began_time")} for x in held.causes()
    ]
    return {
        "is_past": held.periods is not None,
        "start": start,
        "end": end,
        "has_baseline": bool(found and found.has_baseline),
        "causes": causes[:_MOST_CAUSES],
    }


def _profiles(held: LockedStream) -> dict[str, Any]:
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


def _drift(held: LockedStream) -> dict[str, Any]:
    concerns = {each.column: each for each in held.pipeline.concerns() if each.column}
    rows, columns = [], held.pipeline.part(DriftColumns).by_name
    for name, (key, column) in zip(distinct_names(columns), columns.items(), strict=True):
        summary, since = column.summary(), column.state.reference_since
        rows.append(
            {
                "name": name,
                "curve": Curve("js", key).text,
                "concern": as_plain(concerns.get(key)),
                "collected": column.state.first_window.length if column.state.first_window else 0,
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


def _groups(held: LockedStream) -> dict[str, Any]:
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


def _challengers(held: LockedStream) -> dict[str, Any]:
    settings, measure = held.settings, held.settings.headline
    if not settings.challengers:
        return {"rows": [], "count": 0}
    if settings.labelled:
        measure = ranking_measure(settings.board, held.cube)
    found = held.pipeline.part(Challengers).summary()["challengers"]
    rows = [
        {"name": name, "weight": each["total"], "score": each["scores"].get(measure.name)}
        | each["agreement"]
        | {key: each[key] for key in DIFFERENCES}
        for name, each in zip(distinct_names(found), found.values(), strict=True)
    ]
    return {
        "rows": rows,
        "count": len(rows),
        "measure": _described(measure, settings),
        "champion": held.score(measure),
    }


VIEWS: dict[str, Callable[[LockedStream], Any]] = {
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
    "incidents": lambda held: listed_incidents(held.stream, held.pipeline),
}
# These follow the range on the chart.
OF_A_RANGE = ("period", "classes", "clusters", "map", "groups", "profiles")


def view(stream: Stream, name: str, start: int | None = None, end: int | None = None) -> Any:
    with stream.reading() as pipeline:
        periods = None if start is None and end is None else stream.periods(start, end)
        return VIEWS[name](LockedStream(stream, pipeline, periods))


def overview(stream: Stream) -> dict[str, Any]:
    """A stream's line among several."""
    with stream.reading() as pipeline:
        held, status = LockedStream(stream, pipeline, None), stream.status()
        name, headline = held.main_curve(), held.headline()
        curve = stream.history(None, None, _POINTS_IN_OVERVIEW, [name])["curves"][name]["last"]
        return {
            "measure": headline["short"],
            "score": headline["score"],
            "curve": curve,
            "rows": status["rows"] - status["late"],
            **{x: status[x] for x in ("verdict", "age", "status")},
        }
