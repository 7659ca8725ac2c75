"""A concern in plain words: what happened and when, how bad it is, and where."""

from typing import Any

from incremental_info._reports.text import duration_in_words, in_words, percent, printable, sentence
from incremental_info._stream.alarms.sentence import about, changes_of_classes
from incremental_info._stream.findings import Topic
from incremental_info._stream.judging.drops import score_against_baseline
from incremental_info._stream.record.causes import Namer
from incremental_info._stream.record.comparison import BaselineComparison
from incremental_info._stream.record.concerns import OF_QUALITY, TrackedConcern
from incremental_info._stream.settings import Settings

_SUBJECTS = {
    "changed": "the change of the clusters",
    "new_topic": "the new topic",
    "unassigned": "the share of rows without a cluster",
}


def subject_of(concern: TrackedConcern, settings: Settings) -> str:
    details = concern.details
    if concern.kind == "segment":
        noun = "class" if settings.labelled else "cluster"
        names = [f"{noun} {printable(label)}" for label in details.label]
        names += map(settings.name_of_group, details.segment)
        return " in ".join(names)
    if concern.kind == "drift":
        return f"the drift of column {printable(concern.subject)}"
    return _SUBJECTS.get(concern.kind, "the model's quality")


def worst_affected(causes: list[dict[str, Any]]) -> str:
    if not causes:
        return ""
    is_everything = causes[0]["group"] is None and causes[0]["label"] is None
    return f"{'Affected' if is_everything else 'Worst affected'}: {causes[0]['text']}."


def _about_a_slice(concern: TrackedConcern, found: BaselineComparison | None) -> list[str]:
    details = concern.details
    wanted = concern.group_and_label
    causes = [x for x in (found.causes if found else ()) if x["group"] == wanted[0]]
    if details.label:
        own = (x["figures"] for x in causes if x["label"] == wanted[1])
        otherwise = "in other segments" if details.segment else "before"
        return [sentence(next(own, f"its rows are clustered worse than {otherwise}"))]
    score, others = found.segment_scores(wanted[0]) if found else (None, None)
    if not found or score is None or others is None or score >= others:
        return ["Its rows are clustered worse than like rows elsewhere."]
    return [f"Its {found.score_name} is {max(0.0, score):.2f}, against {others:.2f} elsewhere."]


def _about_the_stream(concern: TrackedConcern, found: BaselineComparison | None) -> list[str]:
    details, evidence = concern.details, concern.details.evidence
    # With labels, the comparison knows nothing of the features.
    if found is None or concern.beside_labels:
        return [sentence(evidence) if evidence else ""]
    if concern.kind == "quality_fell":
        score, baseline = found.scores
        if details.version and details.is_of_a_version:
            score = found.version_score(details.version)
        # Rows that share a time cannot be split at the drop, so its figure may not show yet.
        if score is not None and baseline is not None and score < 0.97 * baseline:
            evidence = score_against_baseline(found.score_name, score, baseline)
    elif concern.is_a_change:
        evidence = "; ".join(changes_of_classes(*found.class_changes)) or evidence
        return [f"What changed: {evidence}." if evidence else "", worst_affected(found.causes)]
    return [sentence(evidence), worst_affected(found.causes) if concern.kind in OF_QUALITY else ""]


def _about_a_topic(topic: Topic, when: str, name_of: Namer) -> str:
    what = (
        "Identical vectors, as empty texts give, make"
        if topic.are_identical
        else "A new topic makes"
    )
    words = f": {', '.join(topic.words[:3])}" if topic.words else ""
    clusters = (
        f"cluster{'s' * (len(topic.clusters) > 1)} {in_words([*map(name_of, topic.clusters)])}"
    )
    return (
        f"{what} up {percent(topic.share)} of recent rows{words}. "
        f"{'Most' if topic.are_most else 'Many'} of them land in {clusters}. It began at {when}."
    )


def concern_text(
    concern: TrackedConcern, found: BaselineComparison | None, settings: Settings, name_of: Namer
) -> str:
    details = concern.details
    when = about(details.began, concern.began_time, settings.zone)
    if details.topic:
        return _about_a_topic(details.topic, when, name_of)
    if details.cluster:
        cluster = name_of(details.cluster[0])
        return f"{details.headline} at {when}. Cluster {cluster} {details.evidence}."
    if concern.kind == "segment":
        first = f"{subject_of(concern, settings)} has been doing badly since {when}"
        return " ".join([sentence(first), *_about_a_slice(concern, found)])
    first = f"{details.headline} at {when}"
    if details.version and not details.is_of_a_version:
        first += f", {'lately ' * bool(details.worsened)}with version {details.version}"
    rest = *_about_the_stream(concern, found), details.remark
    return " ".join(filter(None, [sentence(first), *rest]))


def resolved_text(subject: str, rows: int, seconds: float | None) -> str:
    length = f"{rows:,} rows" if seconds is None else duration_in_words(seconds)
    return f"Resolved after {length}: {subject} is no longer a concern."
