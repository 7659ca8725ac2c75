"""Takes admitted rows through the join and then each part. Its caller holds a lock."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from msgspec import Struct, field

from incremental_info._core.base.windowed import NEVER
from incremental_info._data.rows import Rows, has_label
from incremental_info._data.types import Array, State
from incremental_info._profiling.words import as_text
from incremental_info._reports.text import printable
from incremental_info._state.structs import from_state, to_state
from incremental_info._stream.batch import Assignments, Batch, Predictions
from incremental_info._stream.curve import FEATURES, PENDING, Curve, Gauge
from incremental_info._stream.findings import Alarm, Finding
from incremental_info._stream.inputs import Inputs, InputState
from incremental_info._stream.intake.budget import FalseAlarmBudget
from incremental_info._stream.intake.gate import Admitted
from incremental_info._stream.intake.health import Health, HealthState
from incremental_info._stream.intake.join import Join, Joined, JoinState
from incremental_info._stream.parts.challengers import Challengers
from incremental_info._stream.parts.clusters import Clusters
from incremental_info._stream.parts.columns import DriftColumns
from incremental_info._stream.parts.part import Part
from incremental_info._stream.parts.profiles import Profiles
from incremental_info._stream.parts.quality import Quality
from incremental_info._stream.parts.retrains import Retrains
from incremental_info._stream.parts.scores import Scores
from incremental_info._stream.parts.segments import Segments
from incremental_info._stream.parts.texts import Texts
from incremental_info._stream.parts.topics import Topics
from incremental_info._stream.parts.unassigned import Unassigned
from incremental_info._stream.record.descriptions import Description, rows_until_next
from incremental_info._stream.record.emitter import Emitter, EmitterState
from incremental_info._stream.record.events import Concern, Event, WarningText, as_plain
from incremental_info._stream.record.past import Past
from incremental_info._stream.record.periods import Period, PeriodState
from incremental_info._stream.record.recorder import Recorder
from incremental_info._stream.record.verdict import verdict_of
from incremental_info._stream.settings import PAIRS, Settings
from incremental_info._stream.timeline import Stamps, Timeline
from incremental_info._stream.versions import Versions, named

AnyPart = TypeVar("AnyPart", bound=Part[Any])


def _parts_for(settings: Settings, inputs: Inputs) -> list[Part[Any]]:
    """A part hears what those before it have found."""
    kinds: list[type[Part[Any]]] = [Scores, Quality] if settings.labelled else []
    kinds += [Retrains, Clusters, Unassigned]
    kinds += [Profiles, Topics] if settings.features else []
    kinds += [Texts] if settings.text else []
    return [kind(settings, inputs) for kind in (*kinds, DriftColumns, Segments, Challengers)]


class _Saved(Struct):
    received: int
    scored: int
    clock: int | None
    budget: FalseAlarmBudget
    join: JoinState
    health: HealthState
    emitter: EmitterState
    versions: Versions = field(default_factory=Versions)
    inputs: InputState | None = None
    periods: PeriodState = field(default_factory=PeriodState)
    is_weighted: bool = False


class Pipeline:
    """Everything that a stream knows about its rows."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self._inputs, self._versions = settings, Inputs(settings), Versions()
        self._parts = _parts_for(settings, self._inputs)
        self.join, self.health, self.budget = Join(settings), Health(settings), FalseAlarmBudget()
        self.recorder = Recorder(settings, [x for part in self._parts for x in part.curves()])
        self._remember(EmitterState(), PeriodState())
        self.received = self.scored = 0
        self.is_weighted = False
        # At the last row, as people are shown it.
        self._clock: int | None = None

    def _remember(self, emitter: EmitterState, periods: PeriodState) -> None:
        self.past = Past(
            self.settings, periods, emitter.verdict.incidents, emitter.descriptions, self._inputs
        )
        self.emitter = Emitter(self.settings, emitter, self.past)

    def part(self, kind: type[AnyPart]) -> AnyPart:
        return next(each for each in self._parts if isinstance(each, kind))

    def _every_row(self, admitted: Admitted, timeline: Timeline) -> Predictions:
        rows, times = admitted.rows, timeline.clocks
        numbers = np.arange(self.received + 1, timeline.last_row + 1)
        if rows.times is not None:
            times = np.where(rows.times == NEVER, times, rows.times + admitted.shift)
        sides = {
            name: rows.features[name].labels() if name in rows.features else rows.pred
            for name in self.settings.side_labels
        }
        return Predictions(
            rows.true, rows.pred, sides, Stamps(numbers, times, rows.weights), numbers
        )

    def _batch(self, admitted: Admitted) -> tuple[Batch, Joined | None]:
        rows = admitted.rows
        settings = self.settings
        shift = admitted.shift
        versions = self._versions
        timeline = Timeline(self.received, admitted.clocks + shift, shift, admitted.has_times)
        is_predicted, joined, met = has_label(rows.pred), None, None
        every, found = versions.limit(
            self._every_row(admitted, timeline), is_predicted, timeline, settings
        )
        predicted, features = every.where(is_predicted), rows.where(is_predicted).features
        scored = every.where(admitted.usable)
        if rows.ids is not None and settings.labelled:
            clocks = timeline.clocks if settings.join_timeout.timed else every.stamps.rows
            ids = rows.ids.take(np.flatnonzero(admitted.usable))
            joined = self.join.pair(scored, ids, clocks[admitted.usable])
            scored, met = joined.scored, joined.met and named(joined.met, settings)
        predicted = assigned = named(predicted, settings)
        if settings.noise:
            assigned, scored = (
                x.leaving_out(settings.is_noise(x.pred)) for x in (predicted, scored)
            )
        scored, pairs = versions.judge(scored, settings)
        batch = Batch(
            timeline=timeline,
            predicted=predicted,
            features=features,
            texts=[*map(as_text, features[settings.text].labels().listed())]
            if settings.text
            else [],
            assigned=assigned,
            assignments=self._assignments(every, is_predicted, admitted.usable),
            scored=scored,
            met=met,
            run_length=self.budget.run_length(settings),
            pairs=pairs,
            inputs=self._inputs.code(assigned, features) if settings.features else None,
            found=[*found],
        )
        return batch, joined

    def _assignments(self, rows: Predictions, is_predicted: Array, is_usable: Array) -> Assignments:
        """A usable row without a prediction is waiting for it in the join, and does not count."""
        stamps = rows.stamps._replace(weights=None)
        is_unassigned = self.settings.is_noise(rows.pred)
        if is_predicted.all():
            return Assignments(stamps, is_unassigned)
        places = np.flatnonzero(is_predicted | ~is_usable)
        return Assignments(stamps.take(places), (is_unassigned | ~is_predicted)[places])

    def _gauge(self, curve: Curve) -> Gauge:
        found = (gauge for part in self._parts if (gauge := part.gauge(curve)) is not None)
        return {(): (self.join.counts()["pending"], 0)} if curve == PENDING else next(found)

    def _count(
        self, admitted: Admitted, of_skips: list[Finding], *, reads_gauges: bool
    ) -> list[Event]:
        batch, joined = self._batch(admitted)
        timeline = batch.timeline
        self.recorder.plan(timeline, self._clock)
        for part in self._parts:
            batch.found.extend(part.add(batch))
        for part in self._parts:
            part.annotate(batch)
        of_health, is_old = self.health.see(batch, admitted, joined, self.join.remedy_at)
        of_rules, starving = self.recorder.take(timeline, is_old)
        self.received, self.scored = timeline.last_row, self.scored + len(batch.scored.predicted_at)
        self._clock, weights = int(admitted.clocks[-1]), admitted.rows.weights
        self.is_weighted |= weights is not None and bool((weights != 1).any())
        self.move_clock(int(timeline.clocks[-1]))
        of_rules += self.recorder.read_gauges(timeline, self._gauge) if reads_gauges else ()
        if admitted.has_times:
            self.budget.see(timeline)
            self.emitter.state.times.add(timeline.rows_before, admitted.clocks)
        self.past.periods.open(batch)
        findings = [*batch.found, *of_health, *starving, *of_skips]
        events = self.emitter.emit(findings, of_rules, self.received)
        self.past.periods.advance(self.received)
        self.recorder.history.thin(self.past.incidents.known_by)
        self.emitter.state.times.trim()
        if self._can_describe and rows_until_next(self.received - 1) == 1:
            self.past.descriptions.add(self._description())
        if self.settings.features:
            self.part(Profiles).free_codes(self.received)
        if self._can_change_embeddings and self.part(Topics).has_found_another_model(self.received):
            events += self._restart_features()
        return events

    @property
    def _can_change_embeddings(self) -> bool:
        return bool(self.settings.features and self.settings.model_version)

    def _restart_features(self) -> list[Event]:
        """The vectors of another embedding model cannot be compared with the earlier ones."""
        row, emitter = self.received, self.emitter
        if not self.settings.labelled:
            self.past.start_baseline(row, row + 1)
        self._inputs.reset()
        findings = [x for kind in (Retrains, Profiles, Topics) for x in self.part(kind).reset(row)]
        version = printable(self.part(Topics).state.lead.version[0])
        text = f"Version {version} has another embedding model, so the features get a new baseline."
        event = Event(kind="reset", text=text, row=row, time=emitter.time_at(row))
        return [event, *emitter.emit(findings, (), row)]

    def _most_rows(self, upcoming: Rows) -> int:
        most = rows_until_next(self.received) if self._can_describe else 2**62
        if self.settings.features:
            return min(most, self._inputs.rows_until_review(self.received, upcoming.features))
        return most

    @property
    def _can_describe(self) -> bool:
        return bool(self.settings.features or self.settings.text)

    def _description(self) -> Description:
        settings = self.settings
        profiles = self.part(Profiles).profiles() if settings.features else {}
        summaries = self.part(Texts).summaries() if settings.text else {}
        if settings.features and settings.text:
            summaries = {x: summaries.get(x, {"words": [], "examples": []}) for x in profiles}
        return Description(self.received, profiles, summaries)

    def description_of(self, periods: Sequence[Period]) -> tuple[Description, bool]:
        """What the clusters were in these periods; and whether that is the baseline's instead."""
        kept, now = self.past.descriptions, self._description()
        first, last = (periods[0].first_row, periods[-1].last_row) if periods else (0, 0)
        is_current = not periods or periods[-1] is self.past.periods.state.periods[-1]
        own = now if is_current else kept.within(first, last)
        if own and own.is_telling:
            return own, False
        incidents = self.past.incidents.known_by(self.received)
        baseline = kept.of_the_baseline(now.row if is_current else first, incidents)
        return (baseline, True) if baseline else (own or Description(last, {}, {}), False)

    def explain(self, periods: Sequence[Period]) -> dict[str, Any]:
        found, is_of_the_baseline = self.description_of(periods)
        return self.past.explain(periods) | {
            "profiles": found.plain_profiles(),
            "summaries": copy.deepcopy(found.summaries),
            "profiles_are_of_baseline": is_of_the_baseline,
        }

    def _pieces(self, admitted: Admitted) -> Iterator[tuple[Admitted, bool]]:
        """The budget of false alarms is set anew at certain rows, and gauges are read at others."""
        length, done = admitted.rows.length, 0
        while done < length:
            size = self.budget.rows_until_review(self.received) if admitted.has_times else length
            due = self.recorder.rows_until_gauges(
                self.received, admitted.clocks[done:], self._clock
            )
            size = min(size, due or size, length - done, self._most_rows(admitted.rows))
            if self._can_change_embeddings:
                upcoming = admitted.rows.take(slice(done, done + size))
                size = self.part(Topics).rows_until_check(self.received, upcoming)
            yield (
                admitted if size == length else admitted.take(slice(done, done + size)),
                size == due,
            )
            done += size

    def add(self, admitted: Admitted) -> list[Event]:
        if admitted.misdated:
            self.recorder.history.forget_from(admitted.misdated.since)
            self.budget.start_over()
        of_skips: list[Finding] = list(self.health.see_offered(admitted, self.received))
        events: list[Event] = []
        for piece, is_due in self._pieces(admitted):
            end = self.received + piece.rows.length
            events += self._count(
                piece, [each for each in of_skips if each.row <= end], reads_gauges=is_due
            )
            of_skips = [each for each in of_skips if each.row > end]
        return events + self.emitter.emit(of_skips, (), self.received) if of_skips else events

    def move_clock(self, time: int) -> None:
        """`time` is a monotonic time."""
        self.join.expire(time if self.settings.join_timeout.timed else self.received)
        self._inputs.move_clock(time)
        for part in self._parts if self.settings.period else ():
            part.move_clock(time)

    def reset(self) -> list[Event]:
        row, emitter = self.received, self.emitter
        text = "The baseline was reset. The stream is now compared with its current data."
        emitter.concerns.reset()
        self.past.start_baseline(row, row + 1)
        emitter.warnings.accept_losses()
        self._inputs.reset()
        findings = [each for part in self._parts for each in part.reset(row)]
        return [
            Event(kind="reset", text=text, row=row, time=emitter.time_at(row)),
            *emitter.emit([*findings, self.health.accept(row)], (), row),
        ]

    def _open_alarms(self, *, is_final: bool) -> list[Alarm]:
        return [alarm for part in self._parts for alarm in part.open_alarms(is_final=is_final)]

    def last_events(self) -> list[Event]:
        return self.emitter.last_events(self._open_alarms(is_final=True), self.received)

    def alarms(self, *, has_ended: bool) -> list[Alarm]:
        open_alarms = self._open_alarms(is_final=has_ended)
        return self.emitter.alarms.listed(open_alarms, self.emitter.dating(self.received))

    def _warnings_from_rows(self) -> dict[str, str]:
        others = {
            "rule_cannot_fire": self.recorder.warning(),
            "many_versions": self._versions.warning(),
        }
        return self.health.warnings(self.join.remedy()) | {x: y for x, y in others.items() if y}

    def concerns(self) -> list[Concern]:
        """Those about the model and the columns."""
        return self.emitter.verdict.concerns(self.received)

    def _all_concerns(self, warnings: list[WarningText]) -> list[Concern]:
        since, time_of = self.emitter.state.warnings.since, self.emitter.dating(self.received)
        firing = [each for timer in self.recorder.timers for each in timer.firing()]
        found = [("rule", each.text(each.state.value), each.state.began) for each in firing]
        found += [("warning", each.text, since.get(each.kind, self.received)) for each in warnings]
        others = (Concern(*each, time_of(each[2]), None, None) for each in found)
        return [*self.concerns(), *others]

    def _waits_for(self, counts: dict[str, Any]) -> str | None:
        if not self.received:
            return "the first row"
        if not self.scored and counts["pending"]:
            return "the first pair of a prediction and its label"
        wanted = next(filter(None, (part.waits_for() for part in self._parts)), None)
        return wanted or (None if counts["total"] else "new rows, as the window is empty")

    def status(self, *, has_ended: bool) -> dict[str, Any]:
        """The keys of a snapshot that cost O(columns)."""
        counts = {"rows": self.scored, "received": self.received, **self.join.counts()}
        counts |= {key: value for part in self._parts for key, value in part.counts().items()}
        warnings = self.emitter.warnings.holding(self._warnings_from_rows())
        labelled = self.settings.labelled
        concerns, alarm_counts = self._all_concerns(warnings), self.emitter.state.alarms.counts
        watched = [PAIRS] * labelled + [*self.settings.watched]
        verdict = verdict_of(
            concerns,
            self._waits_for(counts),
            is_measured=labelled or bool(self.settings.features),
            has_ended=has_ended,
        )
        if verdict["state"] in ("ok", "unmeasured"):
            caveats = filter(None, (part.caveat() for part in self._parts))
            verdict["text"] = " ".join([verdict["text"], *caveats])
        return {
            "verdict": verdict,
            **counts,
            "lost": self.emitter.state.warnings.lost,
            "warnings": as_plain(warnings),
            "alarm_counts": {name: alarm_counts.get(name, 0) for name in watched},
            "rules": [timer.summary() for timer in self.recorder.timers],
        }

    def summary(self, *, has_ended: bool) -> dict[str, Any]:
        """The rest of them."""
        now = self._description()
        found: dict[str, Any] = {
            "scores": {},
            "profiles": now.plain_profiles(),
            "summaries": now.summaries,
        }
        for own in (part.summary() for part in self._parts):
            found |= own | {"scores": {**found["scores"], **own.get("scores", {})}}
        return found | {"alarms": as_plain(self.alarms(has_ended=has_ended))}

    def to_state(self) -> State:
        saved = _Saved(
            received=self.received,
            scored=self.scored,
            clock=self._clock,
            budget=self.budget,
            join=self.join.state,
            health=self.health.state,
            emitter=self.emitter.state,
            versions=self._versions,
            inputs=self._inputs.state if self.settings.features else None,
            periods=self.past.periods.state,
            is_weighted=self.is_weighted,
        )
        return {
            **to_state(saved),
            "recorder": self.recorder.to_state(),
            "parts": {part.name: part.to_state() for part in self._parts},
        }

    def restore(self, state: State, then: Settings) -> None:
        """`then` are the settings that it was saved with. A part that it lacks starts afresh."""
        saved = from_state(_Saved, state)
        self.received, self.scored, self._clock = saved.received, saved.scored, saved.clock
        self.budget, self._versions, settings = saved.budget, saved.versions, self.settings
        has_the_features = settings.has_the_features_of(then)
        is_alike = then.by == settings.by and (settings.labelled or has_the_features)
        self._remember(saved.emitter, saved.periods if is_alike else PeriodState())
        if not (has_the_features and then.text == settings.text):
            saved.emitter.descriptions.kept = []
        if saved.inputs and has_the_features:
            self._inputs.adopt(saved.inputs, then)
        self.emitter.concerns.keep_only(
            has_the_features=has_the_features, has_the_groups=is_alike, features=FEATURES.text
        )
        self.is_weighted = saved.is_weighted
        self.join.adopt(saved.join)
        self.health.adopt(saved.health)
        self.recorder.restore(state["recorder"], then)
        for part in self._parts:
            if part.name in state["parts"]:
                part.restore(state["parts"][part.name], then)
        for column in then.watched.keys() - set(self.settings.watched_as_in(then)):
            self.emitter.forget(column, self.received)
        self.emitter.warnings.resume(self._warnings_from_rows())
