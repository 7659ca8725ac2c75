"""Format 2 to format 3. What is left out here is new, and starts afresh."""

import math
import zlib
from collections.abc import Callable

from incremental_info._data.buckets import Buckets
from incremental_info._data.types import State
from incremental_info._windows import window_from_state

# The joint tables that each method kept for a pair of features.
_DEPTHS = {"top": 0, "greedy": 1, "medoids": 1, "mrmr": 1, "jmi": 2}


def _selector(state: State) -> State:
    """Format 1 let settings be assigned without reaching the counts, which have the last word."""
    attributes: State = {"kinds": None, **state["attributes"]}
    learner = state["learner"]
    depth = _DEPTHS[attributes["method"]] if learner["depth"] is None else learner["depth"]
    if _DEPTHS[attributes["method"]] > depth:
        attributes["method"] = "mrmr" if depth else "top"
    if learner["bins"] or learner["waiting"] is not None:
        attributes["n_bins"] = attributes["n_bins"] or 10
    attributes["window"] = window_from_state(learner["window"])
    return {**state, "attributes": attributes, "learner": {**learner, "depth": depth}}


def _alarm(alarm: State) -> State:
    """An open one has its details only as they were when it became ready."""
    return {**alarm["ready"]["details"], **alarm} if "ready" in alarm else alarm


def _detector(watch: State | None, alarms: dict[int, State]) -> State:
    if watch is None:
        return {}
    finding, check, seen = watch["finding"], watch["check"], watch["detector"]["seen"]
    alarm = alarms.get(watch["open"])
    return {
        "adaptive": watch["detector"],
        "noted_rows": watch["noted_rows"],
        "reference": check and dict(check["counts"]),
        "taught": check["inflations"] if check else (),
        "steady_from": finding["began"] if finding else seen,
        "finding": finding and finding | {x: dict(finding[x]) for x in ("before", "since")},
        "open_alarm": alarm,
        "is_ready": bool(alarm and "ready" in alarm),
        "after": dict(watch["after"]) if alarm else {},
        "early": dict(watch["early"]) if alarm else {},
    }


def _pairs(watch: State | None, alarms: dict[int, State]) -> State:
    if watch is None:
        return {}
    kept = {name: {**watch[name], "most": 10_000} for name in ("recent", "earlier")}
    return {**_detector(watch, alarms), **kept, "stale_up_to": watch["stale_up_to"]}


def _binner(binner: State) -> State:
    """One without names took its values as they came."""
    if "sides" in binner:
        return {**binner, "sides": [*map(_binner, binner["sides"])]}
    return {**binner, "rules": (binner["names"] is not None,) * 2}


def _column(column: State, window: State | None, alarms: dict[int, State]) -> State:
    window = window or {"timed": False, "length": 1000}
    first = column["first_window"]
    reference = column["reference"]
    length = math.ceil(window["length"])
    if reference:
        # Only weights were kept. They stand for the rows, scaled up where they are under 1.
        unit = min([1, *(weight for _, weight in reference["counts"])])
        reference = {
            **reference,
            "binner": _binner(reference["binner"]),
            "rows": [(x, round(min(n / unit, 1e9))) for x, n in reference["counts"]],
        }
    return {
        "first_window": first
        and {
            "span": length if window["timed"] else None,
            "most": 100_000 if window["timed"] else length,
            "values": [{**each, "absent": None} for each in first["values"]],
            "stamps": first["stamps"],
        },
        "reference": reference,
        "reference_since": column["reference_since"],
        "table": column["table"],
        "detector": _detector(column["watch"], alarms),
    }


def _history(history: State) -> State:
    """The width of its buckets followed from its span."""
    latest = Buckets.from_state(history["latest"], len(history["names"])).positions
    span = int(latest.max(initial=history["first"])) - history["first"]
    width = 15_625 if history["by_time"] else 1
    nothing = Buckets.from_state(history["latest"], len(history["names"])).take(slice(0)).to_state()
    return {**history, "width": width << (span // (598 * width)).bit_length(), "detail": nothing}


def _gate(state: State) -> State:
    gate, pipeline, skips = state["gate"], state["pipeline"], state["skips"]
    held = gate["doubted"] and {
        "records": [gate["doubted"]["record"]],
        "features": {
            name: {**x, "absent": None} for name, x in gate["doubted"]["features"].items()
        },
    }
    clock = {
        "has_times": pipeline["by_event_time"],
        "latest": [] if pipeline["clock"] is None else [pipeline["clock"]],
        "rows": pipeline["counters"][0] * pipeline["by_event_time"],
        "lag": gate["lag"],
    }
    problems = [text for _, text in skips["problems"]]
    return {
        "clock": clock,
        "skips": {"by_code": skips["by_code"], "problems": problems},
        "held": held,
    }


def _health(state: State) -> State:
    health, (offered, _, used_up_to) = state["health"], state["offered"]
    predictions, _, unlabelled, longest_wait = health["counters"]
    holding, problems = health["holding"], state["skips"]["problems"]
    run = 0 if state["gate"]["doubted"] else offered - used_up_to
    least = min(200, max(3, predictions))
    return {
        "offered": offered,
        "predictions": predictions,
        "pairs": state["pipeline"]["counters"][1],
        "skipped_run": {"length": run, "is_on": run > 0 and "all_skipped" in holding},
        **({"latest_problem": problems[-1][1]} if problems else {}),
        "unscored": {"length": unlabelled, "is_on": unlabelled > 0 and "labels_stopped" in holding},
        "longest_wait": longest_wait,
        "has_waited_in_vain": bool(state["pipeline"]["counters"][1] or "labels_stopped" in holding),
        "without_key": {
            x: {"length": n, "is_on": n >= least} for x, n in health["without_key"].items()
        },
    }


def _teller(state: State, alarms: dict[int, State], watches: list[State | None]) -> State:
    log = state["pipeline"]["alarms"]
    health = state["health"]
    row = state["pipeline"]["counters"][0]
    open_ids = (each["open"] for each in watches if each and each["open"] in alarms)
    untold = (alarms[id] for id in log["untold"] if id in alarms)
    return {
        "alarms": {
            "counts": log["counts"],
            "alarms": alarms,
            "open": {alarms[id]["column"]: id for id in open_ids},
            "untold": {
                x["id"]: x["ready"]["row"] + 20_000 if "ready" in x else None for x in untold
            },
        },
        "warnings": {
            **dict(zip(("lost", "lost_at", "loss"), health["lost"], strict=True)),
            "since": dict.fromkeys(health["holding"], row),
            "repeats_paid_at": health["repeats_paid_at"],
        },
    }


def _monitor(state: State, zone: str | None = None) -> State:
    settings, pipeline = state["settings"], state["pipeline"]
    alarms = {each["id"]: _alarm(each) for each in pipeline["alarms"]["alarms"]}
    columns, join, curves = pipeline["columns"], pipeline["join"], pipeline["curves"]
    received, scored, _ = pipeline["counters"]
    parts = {
        "scores": {"tables": {"table": pipeline["table"]}},
        "quality": {"pairs": _pairs(pipeline["pairs"], alarms)},
        "clusters": {"counts": pipeline["clusters"], "rows": scored},
        "columns": {
            "by_name": {x: _column(each, settings["window"], alarms) for x, each in columns.items()}
        },
        "challengers": {
            "by_name": {
                x: {**y, "scored": {"table": y["scored"]}}
                for x, y in pipeline["challengers"].items()
            }
        },
        **({"segments": {"groups": pipeline["groups"]}} if pipeline["groups"] else {}),
    }
    rules = {
        text: {**x, "began": x["fired"]["row"] if x["fired"] else received}
        for text, x in curves["rules"].items()
    }
    return {
        "settings": {**settings, "name": state["name"], "span": settings["window"], "zone": zone},
        "throughput": {"last_row_at": state["last_row_at"]},
        "gate": _gate(state),
        "events": state["events"],
        "pipeline": {
            "received": received,
            "scored": scored,
            "clock": pipeline["clock"],
            "budget": {},
            "join": {**join, "side_labels": join["carried"], "pending": dict(join["pending"])},
            "health": _health(state),
            "teller": _teller(
                state, alarms, [pipeline["pairs"], *(x["watch"] for x in columns.values())]
            ),
            "recorder": {"history": _history(curves["history"]), "rules": rules},
            "parts": parts,
        },
    }


def _marks(head: bytes) -> list[tuple[int, int]]:
    """A file was known by its first bytes."""
    return [(len(head), zlib.crc32(head))] if head else []


def _position(position: State) -> State:
    if "offsets" in position:
        marks = dict(position["marks"])
        return {
            "partitions": {
                number: {
                    "offset": offset,
                    "marks": [(offset - 1, *marks[number])] if number in marks else [],
                }
                for number, offset in position["offsets"]
            }
        }
    passed = position.get("passed")
    return {
        "place": position.get("place"),
        **{
            key: position[key]
            for key in ("offset", "fingerprint", "inode", "header")
            if key in position
        },
        "marks": _marks(position.get("head", b"")),
        "passed": None if passed is None else [{"marks": _marks(head)} for head in passed if head],
        "style": _style(position.get("style")),
    }


def _style(style: str | None) -> str | None:
    """It began with the whole pattern of the names, and now has only the shape of their stamp."""
    return style and style[style.find("#") - 1 :]


def _checkpoint(state: State) -> State:
    progress, reference = state["progress"], state["reference"]
    is_joint = not isinstance(reference, dict)
    return {
        "reading": state["reading"],
        "checksums": {} if is_joint else reference,
        "joint_checksum": reference if is_joint else None,
        "monitor": _monitor(state["monitor"], state["reading"]["timezone"]),
        "progress": {
            "positions": [*map(_position, progress["positions"])],
            "delivered": progress["delivered"],
            "reader": {
                x: progress[x] for x in ("date_order", "numbers_are_dates", "latest", "marks")
            },
        },
    }


STEPS: dict[str, Callable[[State], State]] = {
    "Selector": _selector,
    "Monitor": _monitor,
    "Checkpoint": _checkpoint,
}
