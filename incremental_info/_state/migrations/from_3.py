"""Format 3 to format 4. A state that came from format 2 lacks many keys, which start afresh."""

from collections.abc import Callable
from typing import Any

import numpy as np

from incremental_info._data.types import State
from incremental_info._reports.text import plain_key, printable

_GRAVEST_FIRST = ("chance", "quality_fell", "segment", "changed", "drift")
_SIZES_OF_DISPERSIONS = (256, 512, 1024, 2048, 4096, 8192)
_ROWS_IN_A_BLOCK_OF_BIRTHS, _FIRST_ROWS = 250, 200
# In standard deviations of a block: about that of the best mean of 50.
_BIAS_OF_A_BASELINE = 0.4
_NEVER, _FIRST_BIN, _TARGET = 2**62, 1 << 29, ("incremental_info", "target")


def _array(state: Any) -> np.ndarray:
    dtype, shape, data = state
    return np.frombuffer(data, dtype).reshape(shape)


def _packed(array: np.ndarray) -> tuple[str, tuple[int, ...], bytes]:
    return array.dtype.str, array.shape, array.tobytes()


def _details(trouble: State | None) -> State | None:
    return trouble and {
        "headline": trouble["what"].removesuffix(" from the start,"),
        "began": trouble["began"],
        "since": trouble["began"],
        "evidence": trouble["detail"],
        "is_of_new_labels": trouble["is_of_new_labels"],
    }


def _drop(began: int) -> State:
    return {"headline": "Quality dropped", "began": began, "since": began}


def _blocks(blocks: State, row: int) -> State:
    """A block had its first row and its last sample, from which its other bounds follow."""
    starts, ends, _ = _array(blocks["marks"]).T
    last_row = max(0, row - blocks["open_pairs"])
    first_samples = np.append(np.maximum(0, ends[:1] - 100), ends[:-1])
    last_rows = np.append(starts[1:] - 1, last_row)[: len(ends)]
    return {
        "recent": blocks["recent"],
        "samples": blocks["pairs"],
        "open_samples": blocks["open_pairs"],
        "last_row": last_row,
        "last_predicted": int(starts.max(initial=0)),
        "forgotten": blocks["dropped"],
        "scores": blocks["scores"],
        "table": _packed(np.array([first_samples, ends, starts - 1, last_rows, starts - 1])),
    }


def _slices(judge: State, samples: int) -> State:
    """Only the segments that were failing or accepted carry over."""
    sums = _array(judge["sums"])
    kept = {key: at for key, at in judge["places"].items() if sums[at, 5] or sums[at, 10]}
    rows, losses, accepted, is_failing = sums[list(kept.values())][:, [0, 1, 5, 10]].T
    table = np.zeros((len(kept), 8))
    table[:, 0], table[:, 2], table[:, 3] = 45 * is_failing, samples, is_failing
    table[:, 4], table[:, 5] = losses / rows, accepted
    return {"numbers": {((key,), ()): at for at, key in enumerate(kept)}, "table": _packed(table)}


def _versions(succession: State, block: int, scale: int) -> State:
    worse = {x: y for x, y in succession["versions"].items() if y["should_reach"] is not None}
    tests = {
        name: {
            "chart": {"level": scale * each["should_reach"] / 2},
            "details": _drop(each["worse_from"]) | {"is_of_a_version": True},
        }
        for name, each in worse.items()
    }
    return {"tests": tests, "last_blocks": dict.fromkeys(worse, block)}


def _judge(level: State, pipeline: State, evidence: str, *, has_slices: bool) -> State:
    parts, blocks, fall = pipeline["parts"], level["blocks"], level["fall"]
    # A block's score by features was the mean of those that had varied, and is now their sum.
    features = pipeline["inputs"]["coder"]["features"] if evidence == "by_features" else ()
    varied_at = np.sort([each["varied_at"] for each in features])
    rows = [*_array(blocks["marks"])[:, 0].clip(_FIRST_ROWS), _FIRST_ROWS, pipeline["received"]]
    *scales, first_scale, scale = varied_at.searchsorted(rows, "right").clip(1).tolist()
    # The best mean may be from before a feature joined. The latest blocks raise it again.
    best = (scale if fall else first_scale) * _array((fall or level)["best"])
    steps = _array(level["steps"]) * [scale, 1]
    blocks = {**blocks, "scores": _packed(scales * _array(blocks["scores"]))}
    count = blocks["dropped"] + len(_array(blocks["scores"]))
    stream = {"blocks": _blocks(blocks, pipeline["received"]), "steady_from": level["since"]}
    if fall and not fall["habit"]:
        stream |= {"chart": {"level": scale * fall["told_low"]}, "details": _drop(fall["began"])}
        stream["dropped_at"] = fall["block"]
    is_at_chance = level["at_chance_from"] is not None
    baseline = [_BIAS_OF_A_BASELINE, best[2], *steps[0], max(0, count - level["since"])]
    judge = {
        "stream": stream,
        "baseline": {"state": _packed(np.array(baseline))},
        "chance": {"is_at_chance": is_at_chance or (False if level["has_beaten_chance"] else None)},
        "versions": _versions(parts["retrains"][evidence], count, scale),
        "weight_sums": blocks["weight_sums"],
    }
    if has_slices:
        judge["slices"] = _slices(parts["segments"]["judge"], blocks["pairs"])
    return judge


def _births(births: State) -> State:
    counts, blocks = births["usual"], births["rows"] // _ROWS_IN_A_BLOCK_OF_BIRTHS
    steady = 1 - float(np.mean(counts[-8:] or [0])) / _ROWS_IN_A_BLOCK_OF_BIRTHS
    flood: State = {"chart": {"level": steady / 2 if births["flooded"] >= 3 else None}}
    if counts or births["flooded"]:
        flood["baseline"] = {"state": _packed(np.array([0, steady, 0, 0, 0]))}
    with_births = [block for block, count in enumerate(counts, blocks - len(counts)) if count]
    return {**births, "flood": flood, "birth_blocks": with_births}


def _column(column: State, alarms: list[State]) -> State:
    detector, distance = column["detector"], column.get("distance")
    dispersions = list(zip(_SIZES_OF_DISPERSIONS, detector.get("taught", ()), strict=False))
    column = {**column, "detector": {**detector, "reference_dispersions": dispersions}}
    if not distance:
        return column | {"test": {"alarms": [(each["row"], each["began"]) for each in alarms]}}
    return column | {"test": {**distance, "details": _details(distance["trouble"])}}


def _keyed(storage: State, *, has_versions: bool, **others: Any) -> State:
    return {
        "is_grouped": "keys" in storage,
        "storage": storage,
        "has_versions": has_versions,
        "is_by_version": False,
        "timed": bool(storage["window"] and storage["window"]["timed"]),
        "recent": None,
        "weights": (0, 0),
        **others,
    }


def _by_version(state: State | None) -> State | None:
    return state and _keyed(
        state["tables"], has_versions=True, is_by_version=True, timed=state["timed"]
    )


def _traced(state: State) -> State:
    return _by_version(state.get("by_version")) or _keyed(state["table"], has_versions=False)


def _challenger(state: State, *, has_versions: bool) -> State:
    """The table by both predictions was made at the first labelled row."""
    agreement = state["agreement"]
    empty = agreement | {"labels": ((), ()), "cells": b"", "samples": b"", "late": 0}
    recent = state.get("recent") or {"most": 5000, "labels": (), "codes": b"", "numbers": b""}
    others = {"recent": recent, "weights": state.get("weights", (0, 0))}
    return state | {
        "scored": _traced(state["scored"]),
        "agreement": _keyed(agreement, has_versions=has_versions),
        "beside": _keyed(state.get("beside") or empty, has_versions=True, **others),
    }


def _with_keyed_tables(parts: State, *, has_versions: bool) -> None:
    if (scores := parts.get("scores")) and scores["tables"]["table"]:
        scores["table"] = _traced(scores["tables"])
        scores["for_rules"] = _by_version(scores.get("for_rules"))
    if segments := parts.get("segments"):
        segments["groups"] = _keyed(segments["groups"], has_versions=has_versions)
    parts["clusters"]["by_version"] = _by_version(parts["clusters"].get("by_version"))
    parts["challengers"]["by_name"] = {
        name: _challenger(each, has_versions=has_versions)
        for name, each in parts["challengers"]["by_name"].items()
    }


def _parts(pipeline: State, *, is_labelled: bool) -> State:
    parts = {name: dict(part) for name, part in pipeline["parts"].items()}
    for name, evidence in (("quality", "by_labels"), ("profiles", "by_features")):
        if level := parts.get(name, {}).get("level"):
            has_slices = (name == "quality") == is_labelled
            parts[name]["judge"] = _judge(level, pipeline, evidence, has_slices=has_slices)
    if births := parts["clusters"].get("births"):
        parts["clusters"]["births"] = _births(births)
    alarms = pipeline["teller"]["alarms"]["alarms"].values()
    parts["columns"]["by_name"] = {
        name: _column(column, [each for each in alarms if each["column"] == name])
        for name, column in parts["columns"]["by_name"].items()
    }
    return parts


def _tracked(standing: State, segments: dict[str, Any], *, is_labelled: bool) -> State:
    kind, subject, details = standing["kind"], standing["column"], _details(standing["trouble"])
    assert details is not None
    if kind == "segment":
        key = segments[subject]
        subject, details["segment"] = repr(((key,), ())), [plain_key(key)]
    elif standing["until"] is not None:
        subject = None
    details["is_of_a_version"] = kind == "quality_fell" and str(subject).startswith("version ")
    return {
        "kind": kind,
        "subject": subject,
        "details": details,
        "beside_labels": is_labelled and kind != "drift" and subject == "feature_ami",
        "began_time": standing["began_time"],
        "is_confirmed": True,
        "review_at": standing["until"],
        "incident": 1,
    }


def _incident(first: State, row: int) -> State:
    """All concerns shared one."""
    details = first["details"]
    concern = {
        "kind": first["kind"],
        "text": f"{details['headline']}: {details['evidence']}.",
        "began": details["began"],
        "began_time": first["began_time"],
        "group": next(iter(details.get("segment", ())), None),
        "label": None,
        "column": first["subject"] if first["kind"] == "drift" else None,
    }
    subject = {"drift": f"the drift of column {printable(first['subject'])}"}
    return {
        "id": 1,
        "concern": concern,
        "subject": subject.get(first["kind"], "the model's quality"),
        "reported_at": row,
    }


def _emitter(pipeline: State, settings: State) -> State:
    teller = pipeline["teller"]
    renumberings = [(*each, True) for each in teller["alarms"].get("renumberings", ())]
    alarms = {"renumberings": renumberings, "unreported": teller["alarms"]["untold"]}
    emitter = {**teller, "alarms": {**teller["alarms"], **alarms}}
    if not (verdict := teller.get("verdict")):
        return emitter
    segments = {repr(key): key for key in pipeline["parts"]["segments"]["judge"]["places"]}
    tracked = [
        _tracked(each, segments, is_labelled=settings["labelled"]) for each in verdict["standing"]
    ]
    tracked.sort(key=lambda each: _GRAVEST_FIRST.index(each["kind"]))
    incidents = [
        _incident(each, pipeline["received"]) for each in tracked[:1] if verdict["gravest"]
    ]
    # With labels, the predictions' drift is no longer a concern.
    dropped = ("drift", settings["prediction"]) if settings["labelled"] else None
    tracked = [each for each in tracked if (each["kind"], each["subject"]) != dropped]
    for incident in incidents if not tracked else ():
        incident["ends_at"] = pipeline["received"] + 1
    spans = [{**each, "id": int(each["ended"] is None)} for each in verdict["incidents"]["latest"]]
    return emitter | {
        "concerns": {**verdict, "tracked": tracked},
        "verdict": {"open": incidents, "last_id": 1, "incidents": {"latest": spans}},
    }


def _variable(name: Any, values: dict[int, Any]) -> State:
    return {
        "name": name,
        "values": {id: (value, 1, 0) for id, value in values.items()},
        "with_target": (),
        "rows": 0,
        "suspicion": (0, 0, False, False),
    }


def _feature(feature: State) -> State:
    """A code was its value's id plus 1. The bins came first, and then the labels."""
    edges = feature["binner"]["edges"]
    bins = range(_FIRST_BIN, _FIRST_BIN + (0 if edges is None else len(edges) + 1))
    values = dict(enumerate([*bins, *feature["labels"]]))
    if feature["varied_at"] == _NEVER:
        values = {id: value for id, value in values.items() if id + 1 == feature["first_code"]}
    return _variable(feature["name"], values)


def _encoder(coder: State) -> State:
    """Every feature that had bins counts as one of the first."""
    features, vectors = {each["name"]: each for each in coder["features"]}, dict[str, list[int]]()
    for slot, name in enumerate(features):
        if "[" in name:
            vectors.setdefault(name.rpartition("[")[0], []).append(slot)
    bins = {name: each["binner"]["edges"] for name, each in features.items()}
    bins = {name: edges if edges is None else (-1, edges) for name, edges in bins.items()}
    for name, saved in coder["waiting"].items():
        numbers = np.frombuffer(saved["numbers"], "<f8")
        if len(numbers := numbers[~np.isnan(numbers)]):
            bins[name] = -1, None, numbers.tolist()
    past = {x: (y["varied_at"] < _NEVER, 1, 0, y["varied_at"]) for x, y in features.items()}
    slots = [*map(_feature, features.values())]
    counts = {"rows": 0, "target": _variable(_TARGET, {}), "slots": slots}
    return {
        **{"clock": 0, "origin": 0, "scale": 1.0, "late": 0},
        "counts": counts | {"spare_slots": (), "joints": (), "held": ()},
        "bins": bins,
        "left_out": dict.fromkeys(coder["left_out"], "it holds ids or times"),
        "kinds": coder["kinds"],
        "first": [*features] if coder["has_begun"] else None,
        "aliases": {name: each["binner"]["aliases"] for name, each in features.items()},
        "vectors": vectors,
        "past": past | {_TARGET: (False, 1, 0, _NEVER)},
    }


def _with_sparse_codes(state: Any) -> Any:
    """Each sample of rows without labels, wherever it is, had a matrix of codes."""
    if not isinstance(state, dict):
        return state
    if state.keys() != {"labels", "arrays"} or "cell" in state["labels"]:
        return {key: _with_sparse_codes(each) for key, each in state.items()}
    arrays, length = dict(state["arrays"]), len(_array(state["arrays"]["predicted_at"]))
    matrix = _array(arrays.pop("codes")) if "codes" in arrays else np.zeros((length, 0), int)
    rows, slots = np.nonzero(matrix)
    codes = {
        "offsets": rows.searchsorted(np.arange(length + 1)).astype("<i8").tobytes(),
        "values": ("<u4", (slots << 18 | matrix[rows, slots]).astype("<u4").tobytes()),
        "keys": None,
    }
    return {**state, "arrays": arrays, "codes": codes}


def _gate(gate: State) -> State:
    """A leap that few rows have followed can still be undone."""
    clock, jumps = gate["clock"], []
    if (leap := clock.get("leap")) and leap["length"] and clock["rows"] - leap["rows_before"] < 500:
        border = clock["latest"][-1] - leap["length"] // 2
        support = clock["rows"] - leap["rows_before"]
        votes = {"support": support - leap["votes_back"], "against": leap["votes_back"]}
        # Where it began was not saved, so no row is too early to vote.
        jumps.append({"origin": -_NEVER, "border": border, **votes})
    return {**gate, "clock": {**clock, "jumps": jumps}}


def _event(event: State) -> State:
    if concern := event.get("concern"):
        return {**event, "concern": {"group": None, "label": None, **concern}}
    return event


def _monitor(state: State) -> State:
    pipeline, settings, events = state["pipeline"], state["settings"], state["events"]
    parts = _parts(pipeline, is_labelled=settings["labelled"])
    emitter = _emitter(pipeline, settings)
    for each in emitter.get("concerns", {}).get("tracked", ()):
        for group in each["details"].get("segment", ()):
            parts["segments"].setdefault("failing", {})[each["subject"]] = group
    _with_keyed_tables(parts, has_versions=bool(settings.get("model_version")))
    recorder = {**pipeline["recorder"], "first_clock": None}
    if inputs := pipeline.get("inputs"):
        inputs = _with_sparse_codes(inputs) | {"encoder": _encoder(inputs["coder"])}
        pipeline = {**pipeline, "inputs": inputs}
    parts |= {x: _with_sparse_codes(parts[x]) for x in ("profiles", "retrains") if x in parts}
    return {
        **state,
        "gate": _gate(state["gate"]),
        "pipeline": {**pipeline, "parts": parts, "emitter": emitter, "recorder": recorder},
        "events": {**events, "events": [*map(_event, events["events"])]},
    }


def _checkpoint(state: State) -> State:
    checksums = state["checksums"] if state["joint_checksum"] is None else None
    return {**state, "checksums": checksums, "monitor": _monitor(state["monitor"])}


STEPS: dict[str, Callable[[State], State]] = {"Monitor": _monitor, "Checkpoint": _checkpoint}
