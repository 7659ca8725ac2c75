"""The concerns that the tests have raised, and which of them the baseline comparison confirms."""

from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from incremental_info._stream.alarms.log import Dating
from incremental_info._stream.findings import CONCERNS, OF_THE_MODEL, ConcernFinding, Details
from incremental_info._stream.judging.births import SUBJECT as NEW_CLUSTERS
from incremental_info._stream.record.comparison import BaselineComparison
from incremental_info._stream.record.past import Past
from incremental_info._stream.settings import Settings

OF_QUALITY = CONCERNS[:2]
# A comparison is repeated after this many rows, or this share of the concern's age if that is more.
_LEAST_WAIT, _SHARE_OF_AGE = 500, 1 / 8
# It takes the latest rows only, and at least this many, so that it shows a recovery too.
_FEWEST_COMPARED = 2000
# A change that has shown no loss within this many rows is harmless.
_ROWS_TO_SHOW_A_LOSS = 4000
# A slice has moved if this many rows have lost this many nats each: most went where few used to.
_FEWEST_IN_A_MOVE, _LOSS_OF_A_MOVE = 20, 2


class TrackedConcern(Struct):
    """A concern that a test has raised, whether or not it has been confirmed."""

    kind: str
    subject: str | None
    details: Details
    began_time: float | None
    beside_labels: bool = False
    is_confirmed: bool = False
    # The row at which the comparison is next asked, if it is.
    review_at: int | None = None
    # The id of the incident that it belongs to.
    incident: int | None = None

    @property
    def is_of_a_class(self) -> bool:
        return self.kind == "segment" and not self.details.segment

    @property
    def group_and_label(self) -> tuple[Any, Any]:
        """None stands for all."""
        return next(iter(self.details.segment), None), next(iter(self.details.label), None)

    @property
    def is_a_change(self) -> bool:
        """Whether an alarm or a version proposed it, and no test."""
        return self.kind in ("changed", "segment") and self.subject is None

    def covers(self, other: "TrackedConcern") -> bool:
        """Whether the other is a part of this one, and so need not be listed."""
        if self is other or self.kind != other.kind:
            return False
        if self.kind == "quality_fell":
            return not self.details.is_of_a_version and other.details.is_of_a_version
        own, its = self.details, other.details
        is_a_part = bool(its.segment and its.label) and not (own.segment and own.label)
        if other.is_a_change and (own.segment, own.label) == (its.segment, its.label):
            return bool(own.label)
        return is_a_part and (own.segment == its.segment or own.label == its.label)


def _shows_a_loss(change: TrackedConcern, found: BaselineComparison) -> bool:
    """If it is one class in one segment that has moved, the change becomes that slice's concern.

    A large segment shapes the table that its own chart goes by. Without this case, one in five
    classes that went to another cluster within a segment was never found.
    """
    causes, details = found.firm_causes, change.details
    if change.is_confirmed:
        return bool(causes)
    for cause in causes:
        if cause["group"] is not None and cause["label"] is not None:
            rows = found.rows_of(cause)
            if rows >= _FEWEST_IN_A_MOVE and cause["loss"] > _LOSS_OF_A_MOVE * rows:
                slice_ = {"segment": [cause["group"]], "label": [cause["label"]]}
                change.kind, change.details = "segment", replace(details, **slice_)
                return True
    change.kind, change.details = "changed", replace(details, segment=[], label=[])
    is_new = found.is_retrained or any(found.class_changes) or bool(details.evidence)
    return is_new and any(cause["group"] is None for cause in causes)


class ConcernState(Struct):
    """The concerns that are being tracked."""

    tracked: list[TrackedConcern] = field(default_factory=list)
    # Whether the clusters may just have been renumbered, and whether the model keeps making them.
    is_in_doubt: bool = False
    is_growing: bool = False


class Concerns:
    """Takes findings, and decides which concerns are active."""

    def __init__(self, settings: Settings, state: ConcernState, past: Past) -> None:
        self._settings, self.state, self._past = settings, state, past

    def _find(self, finding: ConcernFinding) -> TrackedConcern | None:
        wanted = finding.kind, finding.subject, finding.beside_labels
        for each in self.state.tracked:
            if (
                "changed" if each.is_a_change else each.kind,
                each.subject,
                each.beside_labels,
            ) == wanted:
                return each
        return None

    def is_of_predictions(self, concern: TrackedConcern) -> bool:
        return (concern.kind, concern.subject) == ("drift", self._settings.prediction)

    def take(self, finding: ConcernFinding, time_of: Dating) -> None:
        row, kind, subject, details, beside_labels = finding
        old, tracked = self._find(finding), self.state.tracked
        if details is None:
            self.state.tracked = [each for each in tracked if each is not old]
            return
        new = TrackedConcern(
            kind, subject, details, time_of(details.began), beside_labels, review_at=row
        )
        if self._settings.labelled and self.is_of_predictions(new):
            return  # The score says whether such a shift matters.
        if kind in OF_THE_MODEL and (old is None or details.since != old.details.since):
            self._past.periods.split_at(details.since, row)
        if old is None:
            tracked.append(new)
        elif old.is_a_change and not old.is_confirmed:
            tracked[tracked.index(old)] = new
        elif old.is_a_change:  # This may be the way back.
            old.details, old.review_at = replace(old.details, since=details.since), row
        else:
            is_new = details.since != old.details.since and not old.is_confirmed
            if is_new and details.worsened:  # What came before this drop was excused.
                old.details = replace(details, began=details.worsened)
                old.began_time = time_of(details.worsened)
            old.details = replace(details, began=old.details.began)
            old.review_at = row if is_new else old.review_at

    def propose_change(self, row: int, details: Details, time_of: Dating) -> None:
        """The clusters have changed. Whether that is a loss is for the comparison to say."""
        if self._settings.labelled or self._settings.features:
            self.take(ConcernFinding(row, "changed", None, details), time_of)

    def _is_confirmed(self, concern: TrackedConcern, row: int) -> bool:
        details, key = concern.details, (concern.kind, concern.subject)
        is_a_drop, is_a_flood = key == ("quality_fell", None), key == ("changed", NEW_CLUSTERS)
        is_asked = is_a_drop or is_a_flood or concern.is_a_change or concern.is_of_a_class
        if not (is_asked or self.is_of_predictions(concern)):
            return True
        first = max(details.since, row - max(_FEWEST_COMPARED, self._wait(concern, row)))
        found = self._past.compare(first, row, details.began)
        if found is None or not found.has_baseline:
            return not concern.is_a_change
        if is_a_drop:
            return not found.is_due_to_class_mix
        if is_a_flood:
            return found.is_lower
        if concern.is_a_change:
            return _shows_a_loss(concern, found)
        if concern.is_of_a_class:
            return any(
                (x["group"], [x["label"]]) == (None, details.label) for x in found.firm_causes
            )
        return not found.has_learned  # A model that improves moves rows between its clusters.

    def _wait(self, concern: TrackedConcern, row: int) -> int:
        return max(_LEAST_WAIT, int(_SHARE_OF_AGE * (row - concern.details.since)))

    def review(self, row: int) -> None:
        """A test says when its own concern ends. A change has none, and lasts while it shows."""
        for each in [
            x for x in self.state.tracked if x.review_at is not None and x.review_at <= row
        ]:
            was_confirmed, each.is_confirmed = each.is_confirmed, self._is_confirmed(each, row)
            each.review_at, age = row + self._wait(each, row), row - each.details.since
            if each.is_confirmed and not each.is_a_change:
                each.review_at = None
            elif each.is_a_change and not each.is_confirmed:
                each.review_at = row + max(_LEAST_WAIT, age)
                if was_confirmed or 2 * age > _ROWS_TO_SHOW_A_LOSS:
                    self.state.tracked.remove(each)

    def next_review(self) -> int | None:
        return min(filter(None, (each.review_at for each in self.state.tracked)), default=None)

    def active(self) -> list[TrackedConcern]:
        """Gravest first. The predictions' drift waits to hear if they were only renumbered."""
        state, found = self.state, []
        for each in state.tracked:
            is_expected = state.is_in_doubt or (state.is_growing and each.details.is_of_new_labels)
            if each.is_confirmed and not (is_expected and self.is_of_predictions(each)):
                found.append(each)
        return sorted(found, key=lambda x: (CONCERNS.index(x.kind), bool(x.details.label)))

    def listed(self) -> list[TrackedConcern]:
        active = self.active()
        wide = [each for each in active if not (each.details.segment and each.details.label)]
        return [
            x for x in active if not any(y.covers(x) for y in (active if x.is_a_change else wide))
        ]

    def reset(self) -> None:
        self.state.tracked = [each for each in self.state.tracked if not each.is_a_change]

    def keep_only(self, *, has_the_features: bool, has_the_groups: bool, features: str) -> None:
        """After a restart, no part would end a concern about what it no longer has."""
        self.state.is_in_doubt &= has_the_features
        self.state.tracked = [
            each
            for each in self.state.tracked
            if (has_the_groups or each.kind != "segment")
            and (has_the_features or each.kind == "drift" or each.subject != features)
            and (has_the_features or not (each.kind == "new_topic" or each.beside_labels))
        ]
