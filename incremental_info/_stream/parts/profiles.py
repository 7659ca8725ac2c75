"""How good the model is by its features, and what sets each cluster apart."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from msgspec import Struct, field

from incremental_info._core.selection.codes import SLOT_SHIFT
from incremental_info._data.types import Integers
from incremental_info._profiling.describing import Trait, largest_by_name, traits_of
from incremental_info._profiling.encoder import FIRST_ROWS
from incremental_info._reports.text import in_words, percent, printable
from incremental_info._stream.batch import Batch, Evidence
from incremental_info._stream.curve import FEATURES, Curve
from incremental_info._stream.findings import AlarmFinding, BaselineFinding, ConcernFinding, Finding
from incremental_info._stream.judging.inputs import inputs_have_moved
from incremental_info._stream.judging.judge import Judge, JudgeState
from incremental_info._stream.judging.repeats import Repeats
from incremental_info._stream.parts.part import Part
from incremental_info._stream.samples import CLUSTER, GROUP, VERSION, Coded, Sample
from incremental_info._stream.settings import Settings

# Each feature's usual AMI is that of the best stretch of so many rows, of those that end at the
# first of these rows or at a multiple of the second.
_STRETCH, _FIRST_STRETCH_END, _STRETCHES_APART = 500, 500, 5000
# A feature has stopped separating the clusters once it has lost this share, of an AMI of at least
# the second.
_SHARE_LOST, _LEAST_AMI = 0.3, 0.02
_MOST_NAMED, _MOST_DESCRIBED_ROWS, _MOST_DESCRIBED_VALUES = 3, 20_000, 10**6
_MOST_COMPARED = 16
# A feature that came late describes nothing unless this many rows have it.
_FEWEST_FOR_A_TRAIT = 5


class ProfileState(Struct):
    """The tests of the score by features, and what the features were at the baseline."""

    judge: JudgeState = field(default_factory=JudgeState)
    # For the best stretches so far: the row at which each ended, and its features' AMIs.
    usual: list[tuple[int, tuple[float, ...]]] = field(default_factory=list)
    # How often each value of some features came in the first rows.
    first_values: dict[Any, int] | None = None
    repeats: Repeats = field(default_factory=Repeats)


def _values(rows: Coded) -> dict[Any, int]:
    """Of the first features, as others may join later."""
    slots = range(min(len(rows.encoder.first), _MOST_COMPARED))
    return rows.encoder.decoded(rows.matrix(slots)).counts()


def _newest_version(rows: Coded) -> Coded:
    versions = rows.column(VERSION).codes
    return rows.take(np.flatnonzero(versions == versions[-1]))


class Profiles(Part[ProfileState]):
    """Scores the model by its features, and describes its clusters."""

    name = "profiles"

    def _start(self) -> None:
        self._use(ProfileState())
        # The latest rows, up to the end of the batch that is being counted.
        self._known: Coded | None = None

    def _use(self, state: ProfileState) -> None:
        settings, self.state = self.settings, state
        self._judge = Judge(
            state.judge,
            FEATURES.text,
            has_versions=bool(settings.model_version),
            has_slices=bool(settings.by) and not settings.labelled,
            remark=self._remark,
        )

    def _adopt(self, saved: ProfileState, then: Settings) -> None:
        if then.by != self.settings.by:
            saved.judge.forget_slices()
        if self.settings.has_the_features_of(then):
            self._use(saved)
            if isinstance(recent := saved.judge.stream.blocks.recent, Coded):
                recent.encoder = self._inputs.state.encoder

    def free_codes(self, row: int) -> None:
        self._inputs.free_codes(row, self.state.judge.stream.blocks.recent)

    def _models(self) -> dict[Curve, Hashable]:
        rivals = self.settings.challengers if self.settings.is_judged_by_features else ()
        return {FEATURES: CLUSTER} | {FEATURES._replace(model=name): (name,) for name in rivals}

    def curves(self) -> Iterable[Curve]:
        return self._models()

    def _remark(self, rows: Sample) -> str:
        """Names the features that no longer separate the clusters."""
        earlier = [amis for row, amis in self.state.usual if row <= rows.predicted_at[-1]]
        if not (earlier and isinstance(rows, Coded)):
            return ""
        rows = rows.latest(2 * _STRETCH)
        usual = np.array(earlier[-1])
        losses = usual - rows.amis()[: len(usual)].clip(0)
        stopped = np.flatnonzero((losses > _SHARE_LOST * usual) & (usual > _LEAST_AMI))
        nameless = rows.encoder.nameless(rows.last_row, has_text=bool(self.settings.text))
        order = stopped[np.argsort(-losses[stopped])].tolist()
        found = map(nameless.get, order, rows.encoder.names(order))
        names = [*map(printable, dict.fromkeys(found))]
        text = (
            f"The clusters no longer differ as much in {in_words(names or [''], _MOST_NAMED + 1)}."
        )
        return " ".join(filter(None, [text * bool(names), rows.excuse()]))

    def _learn_usual(self, known: Coded, new: int) -> None:
        """`known` ends with so many rows that the judge has yet to see."""
        before, usual = self.state.judge.stream.blocks.samples, self.state.usual
        del usual[:-1]
        ends = range(
            before - before % _STRETCHES_APART + _STRETCHES_APART,
            before + new + 1,
            _STRETCHES_APART,
        )
        for end in [_FIRST_STRETCH_END] * (before < _FIRST_STRETCH_END <= before + new) + [*ends]:
            place = len(known) - (before + new - end)
            amis = (rows := known.take(slice(place - _STRETCH, place))).amis()
            if not usual or amis.sum() > sum(usual[-1][1]):
                usual.append((int(rows.predicted_at[-1]), tuple(amis.tolist())))

    def annotate(self, batch: Batch) -> None:
        """Say what sets each new cluster apart."""
        known, self._known = self._known, None
        for each in batch.found:
            if known and isinstance(each, AlarmFinding) and each.alarm.born:
                end = int(known.predicted_at.searchsorted(each.row, "right"))
                rows = known.take(slice(max(0, end - _STRETCH), end))
                traits = {printable(x): y for x, y in self._traits_of(rows, 2).items()}
                each.alarm.remark = " ".join(
                    f"What sets cluster {name} apart: "
                    + in_words([f"{x.text} ({percent(x.share)} of its rows)" for x in traits[name]])
                    + "."
                    for name in each.alarm.born[:_MOST_NAMED]
                    if traits.get(name)
                )

    def _trace(self, batch: Batch, new_rows: Integers) -> None:
        for number, (stops, values, samples) in enumerate(batch.timeline.readings):
            for curve, model in self._models().items():
                if curve in values:
                    values[curve][:], counts = self._inputs.trace(
                        batch.timeline, new_rows, stops, model, for_a_rule=number > 0
                    )
                    samples[:] = counts[: len(samples)]

    def _test(self, new: Evidence[Coded]) -> list[Finding]:
        settings = self.settings
        unused: list[Hashable] = [(name,) for name in settings.challengers]
        sample = new.sample.with_labels(dict.fromkeys(unused + [GROUP] * settings.labelled))
        stamps = new.stamps
        for slots in list(sample.encoder.embeddings(FIRST_ROWS).values())[:1]:
            if (is_repeat := self.state.repeats.among(sample, slots)).any():
                sample, stamps = sample.take(kept := np.flatnonzero(~is_repeat)), stamps.take(kept)
        self._known = sample.after(self.state.judge.stream.blocks.recent)
        self._learn_usual(self._known, len(sample))
        joins = sample.encoder.first_counted_rows(settings.features)
        findings = self._marked(self._judge.add(sample, stamps, joins))
        if self.state.first_values is None:
            self.state.first_values = _values(self._known.take(slice(FIRST_ROWS)))
        return [x for x in findings if not isinstance(x, BaselineFinding) or self._has_learned(x)]

    def _marked(self, findings: list[Finding]) -> list[Finding]:
        """So that the features never end a concern that the labels have raised."""
        return [
            x._replace(beside_labels=self.settings.labelled) if isinstance(x, ConcernFinding) else x
            for x in findings
        ]

    def _has_learned(self, rise: BaselineFinding) -> bool:
        """Where there are labels, they alone set the baseline of the comparison."""
        if self.settings.labelled or not (self._known and self.state.first_values):
            return False
        end = int(self._known.predicted_at.searchsorted(rise.row, "right"))
        latest = self._known.take(slice(max(0, end - 2 * _STRETCH), end))
        return not inputs_have_moved(self.state.first_values, _values(latest))

    def add(self, batch: Batch) -> Iterable[Finding]:
        if batch.inputs is None:
            return ()
        self._trace(batch, self._inputs.add(batch.inputs, batch.timeline))
        return self._test(batch.inputs) if len(batch.inputs.sample) else ()

    def reset(self, row: int) -> Iterable[Finding]:
        """The bins are set again, so only a model's being at chance is remembered."""
        findings, is_at_chance = self._judge.reset(row), self.state.judge.chance.is_at_chance
        self._start()
        self.state.judge.chance.is_at_chance = is_at_chance or None
        return self._marked(findings)

    def waits_for(self) -> str | None:
        return None if self.settings.labelled else self._judge.waits_for(has_labels=False)

    def score(self) -> float | None:
        rows = self._inputs.window()
        return rows.ami() if rows else None

    def rows_in_window(self) -> int:
        return len(self._inputs.window() or ())

    def _traits_of(self, rows: Coded, most: int) -> dict[Hashable, list[Trait]]:
        nameless = rows.encoder.nameless(rows.last_row, has_text=bool(self.settings.text))
        slots = np.setdiff1d(rows.counted, [*nameless])
        if not len(slots):
            return {}
        width = max(1, min(len(slots), len(rows.codes.values) // len(rows)))
        rows = rows.latest(min(_MOST_DESCRIBED_ROWS, _MOST_DESCRIBED_VALUES // width))
        counts = np.bincount(rows.codes.values >> SLOT_SHIFT, minlength=slots.max() + 1)
        slots = slots[(counts[slots] >= _FEWEST_FOR_A_TRAIT) | (slots < len(rows.encoder.first))]
        return traits_of(rows.cube(slots), most) if len(slots) else {}

    def profiles(self) -> dict[str, Any]:
        """The share and the traits of each of the latest version's largest clusters."""
        if not (rows := self._inputs.window()):
            return {}
        rows = _newest_version(rows)
        sizes, found = rows.labels[CLUSTER].counts(), self._traits_of(rows, _MOST_NAMED)
        return {
            name: {
                "share": sizes[key] / len(rows),
                "traits": [x.plain() | {"picture": [*x.picture]} for x in found.get(key, [])],
            }
            for name, key in largest_by_name(sizes).items()
        }

    def summary(self) -> dict[str, Any]:
        return {"scores": {FEATURES.text: self.score()}}
