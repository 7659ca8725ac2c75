"""A snapshot as Prometheus metrics. A value that is unknown is left out, never made up."""

from collections.abc import Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from incremental_info._measures.registry import DIVERGENCES, PAIR_MEASURES, SCORES
from incremental_info._reports.text import distinct_names, printable
from incremental_info._stream.curve import COLUMN_GAUGES, LOSS
from incremental_info._stream.findings import CONCERNS
from incremental_info._stream.record.verdict import STATES
from incremental_info._stream.record.warnings import KINDS
from incremental_info._stream.stream import Stream

_COUNTERS = {
    "rows": "Rows scored",
    "received": "Well-formed rows read, unmatched ones included",
    "skipped": "Rows skipped as malformed, unlabelled or from the future",
    "odd_times": "Rows that were counted though their time was not believed",
    "lost": "Rows that are known to have been missed",
    "late": "Rows that were too old for the window",
    "unmatched": "Predictions and labels that were never matched",
    "duplicates": "Predictions and labels replaced by a later one with their id",
}
_GAUGES = {
    "window_weight": ("total", "Weight counted now"),
    "clusters": ("clusters", "Clusters present now"),
    "unassigned": ("unassigned", "Share of the rows in the window that got no cluster"),
    "new_clusters": ("new_clusters", "Clusters that were first seen within the window"),
    "cluster_entropy": ("cluster_entropy", "Entropy of the cluster sizes, labelled or not"),
    "pending": ("pending", "Predictions and labels that are waiting to be matched"),
    "silence_seconds": ("silence", "Time since the last row, or since the start"),
}


def metric_families(snapshot: Mapping[str, Any]) -> Iterator[Metric]:
    def family(
        kind: Any, name: str, text: str, values: Mapping[Any, Any], by: str = "column"
    ) -> Any:
        labels = ["stream"] if None in values else ["stream", by]
        metric = kind(f"incremental_info_{name}", f"{text}.", labels=labels)
        for column, value in values.items():
            if value is not None:
                metric.add_metric([snapshot["stream"], column][: len(labels)], value)
        return [metric] if metric.samples else []

    for name, value in snapshot["scores"].items():
        yield from family(GaugeMetricFamily, name, SCORES[name].title, {None: value})
    for name, (key, text) in _GAUGES.items():
        yield from family(GaugeMetricFamily, name, text, {None: snapshot[key]})
    for name, text in _COUNTERS.items():
        yield from family(CounterMetricFamily, name, text, {None: snapshot[name]})
    yield from family(CounterMetricFamily, "alarms", "Drift alarms", snapshot["alarm_counts"])
    yield from family(
        CounterMetricFamily, "skipped_by", "Rows skipped", snapshot["skipped_by"], "code"
    )
    verdict = snapshot["verdict"]
    states = {state: int(state == verdict["state"]) for state in STATES}
    yield from family(GaugeMetricFamily, "state", "1 for the verdict's state", states, "state")
    standing = {concern["kind"] for concern in verdict["concerns"]}
    concerns = {kind: int(kind in standing) for kind in CONCERNS}
    yield from family(
        GaugeMetricFamily, "concern", "1 while a concern of this kind is active", concerns, "kind"
    )
    holding = {warning["kind"] for warning in snapshot["warnings"]}
    values: dict[str | None, Any] = {kind: int(kind in holding) for kind in KINDS}
    yield from family(
        GaugeMetricFamily, "warning", "1 while this warning is active", values, "kind"
    )
    columns = snapshot["drift"].items()
    for name, measure in DIVERGENCES.items():
        scores = {column: (each["scores"] or {}).get(name) for column, each in columns}
        yield from family(GaugeMetricFamily, name, f"{measure.title} from the reference", scores)
    for name, measure in COLUMN_GAUGES.items():
        values = {column: each[name] for column, each in columns}
        yield from family(GaugeMetricFamily, name, measure.title, values)
    firing = {printable(x["text"], 300): int(x["state"] == "firing") for x in snapshot["rules"]}
    yield from family(GaugeMetricFamily, "rule_firing", "1 while the rule fires", firing, "rule")
    groups = sorted(
        (x for x in snapshot["groups"] if x["exported"]), key=lambda x: repr(x["group"])
    )
    if snapshot["groups"]:
        count = {None: len(snapshot["groups"])}
        yield from family(GaugeMetricFamily, "groups", "Groups present now, shown or not", count)
    by_group = dict(zip(distinct_names(group["group"] for group in groups), groups, strict=True))
    rivals = snapshot["challengers"]
    by_model = dict(zip(distinct_names(rivals), rivals.values(), strict=True))
    for kind, label, entries in (("group", "group", by_group), ("challenger", "model", by_model)):
        values = {key: each["total"] for key, each in entries.items()}
        yield from family(GaugeMetricFamily, f"{kind}_weight", "Weight counted now", values, label)
        for name, measure in SCORES.items():
            values = {key: each["scores"].get(name) for key, each in entries.items()}
            yield from family(GaugeMetricFamily, f"{kind}_{name}", measure.title, values, label)
    values = {key: each["loss"] for key, each in by_group.items()}
    yield from family(GaugeMetricFamily, "group_loss", LOSS.title, values, "group")
    for name in ("nmi", "ari"):
        values = {key: each["agreement"][name] for key, each in by_model.items()}
        text = f"{PAIR_MEASURES[name].title} against the champion's predictions"
        yield from family(GaugeMetricFamily, f"challenger_agreement_{name}", text, values, "model")


def merged_families(streams: Iterable[Stream]) -> Iterator[Metric]:
    """Each metric once, with a series for each stream."""
    families: dict[str, Metric] = {}
    for stream in streams:
        for family in metric_families(stream.snapshot()):
            if families.setdefault(family.name, family) is not family:
                families[family.name].samples += family.samples
    return iter(families.values())


def exposition(streams: Iterable[Stream]) -> bytes:
    return generate_latest(SimpleNamespace(collect=lambda: merged_families(streams)))
