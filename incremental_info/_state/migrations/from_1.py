"""Format 1 to format 2."""

import zlib
from collections.abc import Callable, Hashable, Mapping

import numpy as np

from incremental_info._data.buckets import Buckets
from incremental_info._data.types import State
from incremental_info._reports.text import in_words, printable

_PAIRS = "(true, predicted)"


def _selector(state: State) -> State:
    """An assigned method or window did not reach the counts, so the counts have the last word."""
    learner = state["learner"]
    width, joints = len(learner["counts"]["slots"]), len(learner["counts"]["joints"])
    pairs = width * (width - 1) // 2
    # Its whole numbers were labels however many there were, and so they stay.
    bins = {name: (2**30, *each) for name, each in learner["bins"].items()}
    depth = joints // pairs if pairs else None
    return {**state, "learner": {**learner, "depth": depth, "bins": bins, "left_out": {}}}


def _values(values: list[tuple[Hashable, float]]) -> State:
    numbers = np.array([number for _, number in values], "<f8")
    return {"numbers": numbers.tobytes(), "labels": [label for label, _ in values]}


def _column(state: State, rows: int) -> State:
    """The rows of an unfinished first window had no numbers, so they all get the latest."""
    first_window = None
    if collected := state["collected"]:
        stamps = np.array([(rows, time, weight) for _, weight, time in collected], "<i8, <i8, <f8")
        values = _values([value for value, _, _ in collected])
        first_window = {"values": [values], "stamps": stamps.tobytes()}
    reference = state["table"] and {
        "binner": {"edges": state["edges"], "names": None, "aliases": {}},
        "counts": state["reference"],
    }
    return {
        "watch": None,
        "reference_since": (0, 0) if reference else None,
        "first_window": first_window,
        "reference": reference,
        "table": state["table"],
    }


def _worded(alarm: State) -> State:
    """It has no shares, which today's sentence would give."""
    subject = (
        "The labelled pairs"
        if alarm["column"] == _PAIRS
        else f"Column {printable(alarm['column'])}"
    )
    parts = [f"classes {in_words(group)} merged" for group in alarm.get("merged", ())]
    parts += [f"class {name} split" for name in alarm.get("split", ())]
    parts = parts or [f"{x['label']} {verb}" for verb in ("rose", "fell") for x in alarm[verb][:1]]
    text = f"{subject} changed at about row {alarm['row']:,}{': ' * bool(parts)}{'; '.join(parts)}."
    movers = {
        verb: [{**x, "before": None, "after": None} for x in alarm[verb]]
        for verb in ("rose", "fell")
    }
    return {**alarm, **movers, "text": "" if alarm["verdict"] == "renumbered" else text}


def _alarms(state: State) -> State:
    first_id = sum(state["counts"].values()) - len(state["alarms"]) + 1
    alarms: list[State] = [
        {**_worded(alarm), "id": id, "began": alarm["row"]}
        for id, alarm in enumerate(state["alarms"], first_id)
    ]
    return {"alarms": alarms, "counts": state["counts"], "untold": ()}


def _history(pipeline: State, settings: State) -> State:
    """Each point held its row, its time, and then the curves in this order."""
    measures = list(dict.fromkeys(settings["measures"] or ["nmi", "homogeneity", "completeness"]))
    fades = settings["window"] and settings["window"]["kind"] == "fading"
    measures += ["ari"] * (not (settings["measures"] or fades))
    columns = [f"js:{name}" for name in (settings["prediction"], *settings["drift"])]
    names = [*measures * settings["labelled"], "cluster_entropy", *columns]
    points = {
        x[:2]: x[2:] for x in (*pipeline["history"]["overall"], *pipeline["history"]["recent"])
    }
    places = sorted(place for place in points if place[0])
    rows, seconds = np.array(places).reshape(-1, 2).T
    by_time = bool(pipeline["by_event_time"])
    # Points from before the stream's first time stand at the later time of their arrival.
    positions = np.minimum.accumulate(np.rint(1e6 * seconds)[::-1])[::-1] if by_time else rows - 1
    values = np.array([points[place] for place in places], float).reshape(-1, len(names))
    readings = Buckets.of_readings(positions.astype(np.int64), rows.astype(np.int64), values)
    return {
        "names": names,
        "by_time": by_time,
        "first": int(positions[0]) if places else 0,
        "finer_from": int(positions[-1]) + 1 if places else 0,
        "latest": readings.take(slice(-1, None)).to_state(),
        "levels": [readings.take(slice(-1)).to_state()],
    }


def _monitor(state: State) -> State:
    pipeline, gate = state["pipeline"], state["gate"]
    # That was the default, which is now a budget for all columns together.
    run_length = state["settings"]["mean_run_length"]
    received, scored, skipped = pipeline["counters"]
    doubted = gate["doubted"] and {
        "record": gate["doubted"][:5],
        "features": {name: _values([value]) for name, value in gate["doubted"][5].items()},
    }
    columns = {name: _column(each, received) for name, each in pipeline["columns"].items()}
    return {
        **state,
        "settings": {
            **state["settings"],
            "kinds": {},
            "relations": (),
            "by": None,
            "challengers": (),
            "alerts": (),
            "mean_run_length": None if run_length == 1e6 else run_length,
        },
        "offered": (received + skipped + bool(doubted), received + skipped, received + skipped),
        "skips": {"by_code": {"unknown": skipped} if skipped else {}, "problems": []},
        "health": {
            "lost": (0, 0.0, ""),
            "counters": (0, 0, 0, 0),
            "without_key": {},
            "holding": (),
            "repeats_paid_at": {},
        },
        "events": {"last_id": 0, "events": ()},
        "last_row_at": None,
        "gate": {**gate, "doubted": doubted, "has_ids": False},
        "pipeline": {
            **pipeline,
            "counters": (received, scored, received),
            "columns": columns,
            "pairs": None,
            "groups": None,
            "challengers": {},
            "curves": {"history": _history(pipeline, state["settings"]), "rules": {}},
            "alarms": _alarms(pipeline["alarms"]),
            "join": {
                **pipeline["join"],
                "pending": [
                    (key, (*half, received, ())) for key, half in pipeline["join"]["pending"]
                ],
                "carried": (),
            },
        },
    }


def _checkpoint(state: State) -> State:
    # Its numbers were read as seconds, unless they come to look like dates.
    progress = {"marks": {}, **state["progress"], "numbers_are_dates": None, "latest": 0}
    progress["delivered"] = None
    position = progress.pop("position")
    progress["positions"] = [{**position, "marks": ()}] if position else []
    return {
        "reading": {**state["reading"], "time_unit": None, "timezone": None},
        # One checksum for all columns, where there is now one for each.
        "reference": state["reading"]["reference"],
        "monitor": _monitor(state["monitor"]),
        "progress": progress,
    }


def _joint_checksum(counts: Mapping[str, Mapping[Hashable, float]]) -> int:
    listing = sorted((name, sorted(map(str, each.items()))) for name, each in counts.items())
    return zlib.crc32(ascii(listing).encode())


def has_another_reference(checkpoint: State, count: Callable[[State], State] | None) -> bool:
    """Format 1 had one checksum for all columns, of a file's counts in the bins of its day.

    `count` gives the unweighted counts of today's file, if there is one, under saved binners.
    """
    saved: int = checkpoint["joint_checksum"]
    if count is None or saved == _joint_checksum({}):
        return (count is None) != (saved == _joint_checksum({}))
    columns = checkpoint["monitor"]["pipeline"]["parts"]["columns"]["by_name"]
    references = {name: each["reference"] for name, each in columns.items() if each["reference"]}
    found = count({name: each["binner"] for name, each in references.items()})
    # After a reset those bins are gone, and the file no longer matters.
    was_reset = _joint_checksum({x: dict(references[x]["counts"]) for x in found}) != saved
    return _joint_checksum(found) != saved and not was_reset


STEPS: dict[str, Callable[[State], State]] = {
    "Selector": _selector,
    "Monitor": _monitor,
    "Checkpoint": _checkpoint,
}
