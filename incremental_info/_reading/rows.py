"""The one reader of rows, for `score` and `watch` alike."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from incremental_info._core.base.windowed import NEVER
from incremental_info._data.columns import joined
from incremental_info._data.embeddings import EmbeddingCheck
from incremental_info._data.frames import named_by
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.rows import Rows, has_label, no_labels
from incremental_info._data.types import Array, Integers, State
from incremental_info._reading.arrays import element_fields
from incremental_info._reading.blocks import (
    MISSING_WORDS,
    Block,
    Fault,
    Notice,
    Request,
    listed,
    plain_name,
    shown,
)
from incremental_info._reading.guessing.lookalikes import Lookalikes, TotalRow
from incremental_info._reading.guessing.numbers import numbers_are_in_doubt
from incremental_info._reading.guessing.times import TimeFormat, TimeReader
from incremental_info._reading.values import (
    add_faults,
    add_vector_faults,
    ids_of,
    labels_of,
    mixed_column_of,
    read_lists,
    weights_of,
)


class Columns(NamedTuple):
    """The name of the column that has each role."""

    pred: str
    true: str | None = None
    id: str | None = None
    weight: str | None = None
    time: str | None = None
    drift: Sequence[str] = ()
    by: Sequence[str] = ()
    challengers: Sequence[str] = ()
    # The words that stand for no label or id.
    missing: frozenset[str] = MISSING_WORDS
    # The model's inputs, by name or pattern; and its version.
    features: Sequence[str] = ()
    version: str | None = None
    # The text that a row was made from.
    text: str | None = None


class ReadRows(NamedTuple):
    """The usable rows of a block, and what was wrong with the others."""

    rows: Rows
    # Each after so many of the usable rows.
    faults: list[tuple[int, Fault]]
    line_of: Callable[[int], int]

    @classmethod
    def chained(cls, parts: Sequence["ReadRows"]) -> "ReadRows":
        """Their rows no longer have lines."""
        starts = np.cumsum([0, *(each.rows.length for each in parts)]).tolist()
        pairs = zip(starts, parts, strict=False)
        faults = [(start + at, fault) for start, each in pairs for at, fault in each.faults]
        return cls(Rows.chained([each.rows for each in parts]), faults, lambda _: 0)


def name_of_groups(by: Sequence[str]) -> str | None:
    """That of the feature which holds each row's group."""
    return ", ".join(by) or None


def missing_words_notice(column: str, words: Sequence[str]) -> str:
    return (
        f"in column {shown(column)}, {listed(dict.fromkeys(words))} is taken for no value; "
        "if it is a label, give --missing ''"
    )


def _run_backwards(times: Integers) -> bool:
    first = times[:10_000]
    falls, rises = (first[1:] < first[:-1]).sum(), (first[1:] > first[:-1]).sum()
    return bool(falls > 10 + 10 * rises)


class RowReader:
    """Remembers how its stream spells numbers and dates."""

    def __init__(
        self,
        columns: Columns,
        time_format: TimeFormat,
        notice: Notice,
        *,
        needs_time: bool,
        lenient: bool = False,
        as_labels: Sequence[str] = (),
    ) -> None:
        """A lenient reader passes on the rows that lack a label, and counts on bad ones."""
        self.columns, self.time_format, self._notice = columns, time_format, notice
        self._needs_time, self._lenient = needs_time, lenient
        self._times = TimeReader(time_format, notice)
        self._separator_roles: dict[str, dict[str, str]] = {}
        self._has_missed_a_time = self._has_run_backwards = False
        self._more_labels = [*columns.by, *columns.challengers, *filter(None, [columns.version])]
        labels = [*filter(None, (columns.true, columns.pred, columns.id)), *self._more_labels]
        self._lookalikes = {name: Lookalikes(name, notice) for name in labels}
        self._total_row = TotalRow(adds_up=bool(columns.features) and not lenient)
        self._as_labels, named = set(as_labels), [x for x in columns.features if "*" not in x]
        self._numeric = [name for name in columns.drift if name not in as_labels]
        numbers = [name for name in (columns.weight, columns.time) if name]
        texts = [columns.text] if columns.text else []
        self.request = Request(
            list(dict.fromkeys([*labels, *numbers, *columns.drift, *named, *texts])),
            frozenset([*numbers, *self._numeric, *({*named} - self._as_labels)])
            - {*labels, *texts},
            lenient=lenient,
            may_be_missing=frozenset(labels) - ({*columns.by} - {columns.true, columns.pred}),
            missing_words=columns.missing,
            inputs=dict.fromkeys(columns.features),
            vectors=frozenset(self._numeric) - set(labels),
        )
        self._embeddings = EmbeddingCheck(has_versions=bool(columns.version))
        # No pattern stands for a column that has another role.
        self.reserved = {plain_name(name) for name in (*labels, *numbers, *texts)}
        self._told_missing: set[str] = set()

    def _inputs(self, block: Block) -> list[str]:
        """The block's fields that hold the model's inputs. Lists in text become fields first."""
        if not (wanted := self.request.inputs):
            return []
        for name in [x for x in block.fields if x in wanted and plain_name(x) not in self.reserved]:
            if (lists := read_lists(block, name)) is not None:
                del block.fields[name]
                block.fields |= element_fields(name, lists)
        reserved = {name for name in block.fields if plain_name(name) in self.reserved}
        return [name for name in block.fields if named_by(name, wanted, reserved)]

    def is_in_doubt(self, block: Block) -> bool:
        """Whether it has a number or a date that only later rows can explain."""
        block.separator_roles = self._separator_roles
        weight, time = self.columns.weight, self.columns.time
        numeric = (
            weight,
            *self._numeric,
            *(x for x in self._inputs(block) if x not in self._as_labels),
        )
        doubts = [numbers_are_in_doubt(block, name) for name in numeric if name]
        return bool(time and self._times.is_in_doubt(block, time)) or any(doubts)

    def _read_times(self, block: Block, name: str, usable: Array) -> tuple[Integers, Array]:
        times, problems = self._times.read(block, name)
        if not self._has_run_backwards and _run_backwards(times):
            self._has_run_backwards = True
            self._notice(
                f"the times in {shown(name)} run backwards, and curves and windows follow the "
                "order of the rows: sort them, oldest first"
            )
        if self._needs_time:
            return times, usable & ~add_faults(block, name, problems, usable, "bad_time")
        if problems and not self._has_missed_a_time:
            self._has_missed_a_time = True
            self._notice(
                f"in column {shown(name)}, {next(iter(problems.values())).split(': ')[0]}; "
                "as nothing here goes by time, such rows count, at the latest time before them"
            )
        return np.where(np.isin(block.fields[name].codes, list(problems)), NEVER, times), usable

    def _tell_of_missing_words(self, block: Block) -> None:
        for name in sorted(block.missing_words.keys() - self._told_missing):
            self._told_missing.add(name)
            self._notice(missing_words_notice(name, block.missing_words[name]))

    def read(self, block: Block) -> tuple[Rows, Array]:
        """The usable rows, and a mask of them. What is wrong with the rest joins the faults."""
        block.separator_roles, names = self._separator_roles, self.columns
        self._total_row.see(block)
        self._tell_of_missing_words(block)
        true = labels_of(block.fields[names.true]) if names.true else no_labels(block.length)
        pred = labels_of(block.fields[names.pred])
        ids = ids_of(block.fields[names.id]) if names.id else None
        for name, column in ((names.true, true), (names.pred, pred), (names.id, ids)):
            if name and column:
                self._lookalikes[name].see(column.labels)
        predicted, features = has_label(pred), {}
        for name in self._more_labels:
            self._lookalikes[name].see((column := labels_of(block.fields[name])).labels)
            features[name] = MixedColumn.of_labels(column)._replace(absent=block.lacking(name))
        if len(names.by) > 1:
            groups = joined([features[name].labels() for name in names.by])
            features = {
                x: y for x, y in features.items() if x in (*names.challengers, names.version)
            }
            features[str(name_of_groups(names.by))] = MixedColumn.of_labels(groups)
        usable = predicted & has_label(true) if names.true else predicted
        usable = np.ones(block.length, bool) if self._lenient else usable
        weights = times = None
        if names.weight:
            # A label that comes by itself needs no weight: its prediction has one.
            given, bad = weights_of(block, names.weight, usable & predicted)
            weights, usable = np.where(predicted, given, 1.0), usable & ~bad
        if names.time:
            times, usable = self._read_times(block, names.time, usable)
        for name in self.request.vectors or ():
            read_lists(block, name)
        features |= {
            name: mixed_column_of(block, name, numeric=name not in self._as_labels, lenient=True)
            for name in dict.fromkeys(
                [*names.drift, *(x for x in self._inputs(block) if x not in features)]
            )
        }
        if names.text:
            texts = MixedColumn.of_labels(labels_of(block.fields[names.text]))
            features[names.text] = texts._replace(absent=block.lacking(names.text))
        versions = features[names.version].labels() if names.version and block.vectors else None
        usable = usable & ~add_vector_faults(block, self._embeddings, versions)
        return Rows(true, pred, ids, weights, times, features).where(usable), usable

    def read_with_faults(self, block: Block) -> ReadRows:
        rows, usable = self.read(block)
        faults, kept = sorted(block.faults), np.flatnonzero(usable)
        lines = [*map(block.line_of, kept.tolist())] if faults else []
        before = np.searchsorted(lines, [fault.line for fault in faults]).tolist()
        placed = list(zip(before, faults, strict=True))
        return ReadRows(rows, placed, lambda row: block.line_of(int(kept[row])))

    def finish(self) -> None:
        """The input has ended."""
        self._total_row.tell(self._notice)

    def to_state(self) -> State:
        # Another thread may be reading, and `dict` copies in one step.
        marks = {name: dict(roles) for name, roles in dict(self._separator_roles).items()}
        return {**self._times.to_state(), "marks": marks, "widths": dict(self._embeddings.widths)}

    def restore(self, state: State) -> None:
        self._times.restore(state)
        self._embeddings.widths = dict(state.get("widths", {}))
        self._separator_roles = {name: dict(roles) for name, roles in state["marks"].items()}
