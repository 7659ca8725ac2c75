"""A monitor's settings, checked, and what follows from them."""

import math
from collections.abc import Hashable, Iterable, Mapping
from datetime import timedelta
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from msgspec import Struct

from incremental_info._data.columns import Column
from incremental_info._data.distributions import checked_pseudocount
from incremental_info._data.frames import check_feature_count, named_by
from incremental_info._data.rows import FeatureNames
from incremental_info._data.types import Array
from incremental_info._measures.registry import (
    FEATURE_AMI,
    PAIR_MEASURES,
    SCORES,
    Measure,
    find_measures,
    nats_per_unit,
)
from incremental_info._profiling.reference import PREDICTIONS
from incremental_info._profiling.relation import relation_name
from incremental_info._profiling.survey import checked_kinds
from incremental_info._reports.scoreboard import Scoreboard
from incremental_info._reports.text import printable
from incremental_info._state.structs import from_state, to_state
from incremental_info._stream.curve import curves_for_rules
from incremental_info._stream.rule import Rule, parse_rule
from incremental_info._windows import (
    Sliding,
    Window,
    checked_window,
    window_from_state,
    window_state,
)
from incremental_info.drift._base import checked_run_length

# Stands for the column of an alarm on the labelled pairs.
PAIRS = "(true, predicted)"
JOIN_TIMEOUT, MAX_PENDING = timedelta(hours=1), 1_000_000
_HALF_LIVES_IN_REACH = 5
# As scikit-learn and HDBSCAN have it.
_USUAL_NOISE = ("-1",)


class Span(Struct, frozen=True):
    """A window or a timeout. Its length is in microseconds if it is `timed`, or else in rows."""

    kind: Literal["sliding", "fading"]
    timed: bool
    length: int | float

    @property
    def reach(self) -> float:
        """The age at which a row weighs nothing, or next to nothing."""
        return self.length * (1 if self.kind == "sliding" else _HALF_LIVES_IN_REACH)

    @classmethod
    def of(cls, window: Window) -> Self:
        return from_state(cls, window_state(window))


def _listed(names: Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(dict.fromkeys(names))


def _as_text(label: object) -> str:
    """A label reads alike as a whole number, as a float and in a file."""
    return str(label).strip().removesuffix(".0")


def _noise_labels(noise: Hashable | Iterable[Hashable]) -> tuple[str, ...]:
    is_several = isinstance(noise, Iterable) and not isinstance(noise, str | bytes)
    labels: Any = noise if is_several else [noise]
    return tuple(sorted({_as_text(label) for label in labels if label is not None}))


def _checked_relations(relations: Iterable[tuple[str, str]]) -> tuple[tuple[str, ...], ...]:
    pairs = [() if isinstance(pair, str) else tuple(pair) for pair in relations]
    if not all(
        len(set(pair)) == len(pair) == 2 and set(map(type, pair)) == {str} for pair in pairs
    ):
        raise ValueError("each relation must be two different names, as in [('price', 'size')]")
    return tuple(dict.fromkeys(pairs))


class Settings(Struct, frozen=True, dict=True):
    """The arguments of `Monitor`, in a form that can be saved."""

    name: str
    measures: tuple[str, ...] | None
    span: Span | None
    labelled: bool
    prediction: str
    drift: tuple[str, ...]
    relations: tuple[tuple[str, ...], ...]
    kinds: dict[str, str]
    pseudocount: float
    mean_run_length: float | None
    join_timeout: Span
    max_pending: int
    base: float
    beta: float
    average_method: str
    by: str | None
    challengers: tuple[str, ...]
    alerts: tuple[str, ...]
    # That in which times are shown.
    zone: str | None
    # The model's inputs, by name or pattern; and the column that holds its version.
    features: tuple[str, ...] = ()
    model_version: str | None = None
    # The predictions that the user has named as "no cluster", as text.
    noise: tuple[str, ...] = ()
    # The column with the text that a row was made from.
    text: str | None = None

    @classmethod
    def checked(
        cls,
        *,
        name: str,
        measures: Iterable[str] | None,
        window: Window,
        labelled: bool,
        prediction: str,
        drift: Iterable[str],
        relations: Iterable[tuple[str, str]],
        kinds: Mapping[str, str] | None,
        pseudocount: float,
        mean_run_length: float | None,
        join_timeout: int | timedelta,
        max_pending: int,
        base: float,
        beta: float,
        average_method: str,
        by: str | None,
        challengers: Iterable[str],
        alerts: Iterable[str],
        features: Iterable[str],
        model_version: str | None,
        noise: Hashable | Iterable[Hashable] = None,
        text: str | None = None,
        zone: str | None = None,
    ) -> Self:
        """From the arguments of `Monitor`."""
        rivals = _listed(challengers)
        named: dict[Any, str] = checked_kinds(kinds)
        if named.pop(prediction, "labels") != "labels":
            raise ValueError(f"{prediction!r} names the predictions, which are always labels")
        pairs = _checked_relations(relations)
        unrelated = (column for column in named if not any(column in pair for pair in pairs))
        inputs, sides = _listed(features), [x for x in (by, model_version, text) if x is not None]
        if not all(isinstance(each, str) for each in (*inputs, *sides)):
            raise TypeError("by, text, model_version and the names in features must be text")
        others = (x for x in unrelated if x not in (*sides, *rivals) and not named_by(x, inputs))
        watched = _listed([*_listed(drift), *others])
        if not all(
            isinstance(x, str) and x != PAIRS for x in (name, prediction, *watched, *rivals)
        ):
            raise TypeError(
                "name, prediction, by and the names in drift and challengers must be text"
            )
        if prediction in (*watched, *rivals):
            raise ValueError(f"{prediction!r} names the predictions, which are watched anyway")
        if clash := {prediction, *rivals} & {*inputs, model_version}:
            raise ValueError(f"{clash.pop()!r} names predictions, and so no feature or version")
        if clash := {*map(relation_name, pairs)} & {prediction, *watched}:
            raise ValueError(f"{clash.pop()!r} names both a column and a relation")
        if text is not None and text in (prediction, by, model_version, *rivals, *watched):
            raise ValueError(f"{text!r} names the text, which can have no other role")
        inputs = tuple(each for each in inputs if each != text)
        check_feature_count(len(inputs))
        if type(max_pending) is not int or max_pending < 1:
            raise ValueError(f"max_pending must be a whole number, 1 or more, not {max_pending!r}")
        if measures is not None:
            known = find_measures(SCORES if inputs else PAIR_MEASURES, measures)
            measures = tuple(each.name for each in known if each != FEATURE_AMI) or None
        if mean_run_length is not None:
            mean_run_length = checked_run_length(float(mean_run_length))
        # `str` makes NumPy's strings plain ones, which is all that saved state may hold.
        settings = cls(
            name=str(name),
            measures=measures,
            span=None if checked_window(window) is None else Span.of(window),
            labelled=bool(labelled),
            prediction=str(prediction),
            drift=tuple(map(str, watched)),
            relations=pairs,
            kinds={str(column): kind for column, kind in named.items()},
            pseudocount=checked_pseudocount(pseudocount),
            mean_run_length=mean_run_length,
            join_timeout=Span.of(Sliding(join_timeout)),
            max_pending=max_pending,
            base=float(base),
            beta=float(beta),
            average_method=average_method,
            by=by and str(by),
            challengers=tuple(map(str, rivals)),
            alerts=_listed(alerts),
            zone=zone,
            features=tuple(map(str, inputs)),
            model_version=model_version and str(model_version),
            noise=_noise_labels(noise),
            text=text and str(text),
        )
        for rule in settings.rules:
            rule.check_threshold(settings.nats_per_unit)
        return settings

    @cached_property
    def window(self) -> Window:
        return window_from_state(to_state(self.span))

    @property
    def period(self) -> int | None:
        """The window's length in microseconds, if it goes by time."""
        return int(self.span.length) if self.span and self.span.timed else None

    @cached_property
    def watched(self) -> dict[str, tuple[str, ...]]:
        """What is watched for drift, by name: a column, or the two of a relation."""
        every = [(self.prediction,), *zip(self.drift), *self.relations]
        return {relation_name(sources): sources for sources in every}

    @cached_property
    def kinds_with_prediction(self) -> dict[str, str]:
        return {**self.kinds, self.prediction: PREDICTIONS}

    def kinds_of(self, watched: str) -> tuple[str | None, ...]:
        return tuple(map(self.kinds_with_prediction.get, self.watched.get(watched, ())))

    def watched_as_in(self, then: Self) -> list[str]:
        """What was watched under those earlier settings too, as the same kind."""
        return [name for name in self.watched if self.kinds_of(name) == then.kinds_of(name)]

    @cached_property
    def drift_features(self) -> tuple[str, ...]:
        names = dict.fromkeys(name for sources in self.watched.values() for name in sources)
        return tuple(name for name in names if name != self.prediction)

    @cached_property
    def side_labels(self) -> tuple[str, ...]:
        """The columns of labels that go with a prediction: group, challengers and version."""
        names = filter(None, [self.by, *self.challengers, self.model_version])
        return tuple(dict.fromkeys(names))

    @cached_property
    def extra_columns(self) -> tuple[str, ...]:
        """Those that a row brings beside its labels and the model's inputs."""
        names = dict.fromkeys([*self.drift_features, *self.side_labels, *filter(None, [self.text])])
        return tuple(name for name in names if name != self.prediction)

    @cached_property
    def feature_names(self) -> FeatureNames:
        labels = [x for x in (*self.side_labels, self.text) if x and x != self.prediction]
        return FeatureNames(self.drift_features, labels, self._feature_names)

    @cached_property
    def _feature_names(self) -> dict[str, None]:
        return dict.fromkeys(self.features)

    def feature_of(self, column: str) -> str | None:
        """The entry of `features` that stands for it, if any does."""
        return named_by(column, self._feature_names, self.feature_names.labels)

    def has_the_features_of(self, then: Self) -> bool:
        kinds = [
            {x: y for x, y in each.kinds.items() if each.feature_of(x)} for each in (self, then)
        ]
        return self.features == then.features and kinds[0] == kinds[1]

    def name_of_group(self, group: object) -> str:
        """As in "region west"."""
        column, name = printable(self.by), printable(group)
        return f"{'segment' if name.startswith(column) else column} {name}"

    def is_noise(self, pred: Column) -> Array:
        codes, labels = pred
        names = self.noise or _USUAL_NOISE
        found = np.array([_as_text(label) in names for label in labels], bool)
        return found[codes] if found.any() else np.zeros(len(codes), bool)

    @property
    def is_judged_by_features(self) -> bool:
        return bool(self.features) and not self.labelled

    @property
    def headline(self) -> Measure:
        """The main score."""
        if self.labelled:
            return self.board.headline
        return FEATURE_AMI if self.features else PAIR_MEASURES["entropy_pred"]

    @property
    def options(self) -> dict[str, Any]:
        return {"base": self.base, "beta": self.beta, "average_method": self.average_method}

    @cached_property
    def board(self) -> Scoreboard:
        """Without labels, all that there is to score is the sizes of the clusters."""
        names = self.measures if self.labelled else ["entropy_pred"]
        return Scoreboard(names, self.options, self.window, lenient=True)

    @property
    def possible_measures(self) -> list[Measure]:
        fades = self.span and self.span.kind == "fading"
        names = PAIR_MEASURES if self.labelled else ["entropy_pred"]
        return [x for x in find_measures(PAIR_MEASURES, names) if not (fades and x.needs_whole)]

    @cached_property
    def rules(self) -> list[Rule]:
        if not self.alerts:
            return []
        scores = [each.name for each in self.possible_measures]
        scores += [FEATURE_AMI.name] * bool(self.features)
        curves = curves_for_rules(scores, self.watched, bool(self.by), bool(self.challengers))
        rules = [parse_rule(text, curves) for text in self.alerts]
        return list({rule.meaning: rule for rule in rules[::-1]}.values())[::-1]

    @property
    def named_measures(self) -> list[str]:
        """Those of the table that the user has asked for by name, or has a rule on."""
        ruled = (rule.curve.measure for rule in self.rules if rule.curve.is_of_pairs)
        return list(dict.fromkeys([*(self.measures or ()), *ruled]))

    @property
    def nats_per_unit(self) -> float:
        return nats_per_unit(self.base)

    @property
    def unit(self) -> str:
        return {math.e: "nats", 2: "bits"}.get(self.base, f"units of base {self.base:g}")
