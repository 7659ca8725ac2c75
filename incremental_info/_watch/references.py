"""`--reference`: what each watched column is compared with."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from incremental_info._data.rows import has_label
from incremental_info._data.types import Floats, State
from incremental_info._profiling.binner import Binner
from incremental_info._profiling.reference import PREDICTIONS, Reference, Values
from incremental_info._profiling.survey import binned_integers_notice
from incremental_info._reading.blocks import Block, InputError, Notice, Request, listed
from incremental_info._reading.rows import Columns
from incremental_info._reading.values import labels_of, mixed_column_of, weights_of
from incremental_info._sources.files import refuse_faults
from incremental_info._sources.parts import Input
from incremental_info._sources.profiles import blocks_of_numbers, count_columns, is_binned
from incremental_info._stream.settings import Settings


class ReferenceFile:
    """Is read as the stream is: by weight, and without the rows that only bring a label."""

    def __init__(self, source: Input, columns: Columns, settings: Settings) -> None:
        self._source, self._columns = source, columns
        self._kinds, self._watched = settings.kinds_with_prediction, settings.watched
        wanted = [columns.pred, *columns.drift, *filter(None, [columns.weight])]
        self._request = Request(
            list(dict.fromkeys(wanted)),
            optional=True,
            may_be_missing=frozenset([columns.pred]),
            missing_words=columns.missing,
            vectors=columns.drift,
        )

    def _weights(self, block: Block, columns: set[str]) -> Floats:
        """`columns` are those that the file has values for."""
        pred, weight = self._columns.pred, self._columns.weight
        in_use = np.ones(block.length, bool)
        if needed := next((name for name in (pred, weight) if name in columns), None):
            in_use = has_label(labels_of(block.fields[needed]))
        if weight is None or weight not in columns:
            return in_use.astype(np.float64)
        weights, _ = weights_of(block, weight, in_use)
        refuse_faults(block)
        return np.where(in_use, weights, 0)

    def _is_numeric(self, name: str) -> bool:
        return self._kinds.get(name) not in ("labels", PREDICTIONS)

    def _filled(self) -> set[str]:
        """Of the columns that say which rows count, those that have a value."""
        names, filled = list(filter(None, (self._columns.pred, self._columns.weight))), set()
        for block in self._source.blocks(Request(names, optional=True)):
            filled |= {x for x, field in block.fields.items() if has_label(labels_of(field)).any()}
            if len(filled) == len(names):
                break
        return filled

    def _values(self, filled: set[str]) -> Iterator[Values]:
        for block in blocks_of_numbers(self._source, self._request, self._is_numeric):
            columns = {
                name: mixed_column_of(block, name, numeric=self._is_numeric(name), lenient=True)
                for name in block.fields
            }
            values = Values(columns, self._weights(block, filled))
            yield values if filled else values._replace(blank_rows=block.blank_rows)

    def references(self, notice: Notice) -> dict[str, Reference]:
        """For what is watched and has values in the file."""
        filled = self._filled()
        found = Reference.of(partial(self._values, filled), self._watched.values(), self._kinds)
        if not found.by_name:
            raise InputError(f"there are no values for {listed(self._watched)}")
        if absent := [name for name in self._watched if name not in found.by_name]:
            notice(f"the reference has no {listed(absent)}, so the first window serves for that")
        if self._columns.weight and self._columns.weight not in filled:
            notice(f"the reference has no {listed([self._columns.weight])}, so its rows weigh 1")
        if found.binned_integers:
            notice(
                binned_integers_notice(
                    listed(found.binned_integers, 100), "name them in --as-labels"
                )
            )
        return found.by_name

    def counts_under(self, saved_binners: State) -> State:
        binners = {name: Binner.from_state(each) for name, each in saved_binners.items()}
        blocks = blocks_of_numbers(self._source, self._request, is_binned(binners))
        return {x: y.counts for x, y in count_columns(blocks, binners).profiles.items() if y.counts}
