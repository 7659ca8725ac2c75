"""`--features`: rows as pairs of a feature and its value, under bins that a sample has set."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np

from incremental_info._cli.notices import notice_numbers_with_units, notice_text_among_numbers
from incremental_info._cli.output import notice
from incremental_info._core.selection.codes import MOST_VALUES, as_matrix
from incremental_info._data.columns import (
    Column,
    Source,
    as_column,
    joined,
    part_of,
    parts_of_labels,
)
from incremental_info._data.frames import check_feature_count, named_by
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.rows import Rows
from incremental_info._data.samples import Samples
from incremental_info._data.types import Array
from incremental_info._data.vectors import Vectors, offsets_of
from incremental_info._profiling.binner import Binner
from incremental_info._profiling.encoder import FIRST_ROWS
from incremental_info._profiling.row_encoder import FEW_VALUES_KEPT, RowEncoder
from incremental_info._reading.blocks import Block, InputError, listed
from incremental_info._reading.guessing.lookalikes import Lookalikes
from incremental_info._reading.rows import Columns, RowReader
from incremental_info._sources.parts import Input
from incremental_info._sources.profiles import refuse_bad_vectors

# A file's bins come from all over it, by so many rows and values at most; a pipe's from its start.
_MOST_SAMPLED_ROWS, _MOST_SAMPLED_VALUES, _FIRST_OF_A_PIPE = 200_000, 10**7, 10_000
_MOST_ROWS_AT_A_TIME, _VALUES_AT_A_TIME = 1 << 14, 1 << 21
# A feature counts if the sample has it in one of this many rows, within these bounds;
# or a quarter as often as the commonest.
_ROWS_FOR_A_VALUE, _FEWEST_VALUES, _ENOUGH_VALUES = 200, 5, 50
# Rows are sparse if they have under this share of the features.
_SPARSE_SHARE = 1 / 8

Read = tuple[Rows, Array]


def packed(codes: Vectors) -> Column:
    """Each row's codes as one label, so that a window or a block can hold it as one sample."""
    data, ends = codes.values.tobytes(), codes.values.itemsize * codes.offsets
    return as_column([data[start:end] for start, end in pairwise(ends.tolist())])


def _codes_in(packed_rows: Sequence[Any]) -> Vectors:
    values = np.frombuffer(b"".join(packed_rows), np.uint32)
    return Vectors(offsets_of([*map(len, packed_rows)]) // values.itemsize, values)


def _sample_of_all(parts: Iterable[Rows]) -> list[Rows]:
    """Each row has its own lot, so the sample does not depend on the format's blocks."""
    random, kept, lots = np.random.default_rng(0), list[Rows](), list[Array]()

    def thinned(most: int) -> tuple[list[Rows], list[Array]]:
        limit = np.sort(np.concatenate(lots))[:most][-1]
        return [x.where(y <= limit) for x, y in zip(kept, lots, strict=True)], [
            y[y <= limit] for y in lots
        ]

    most = _MOST_SAMPLED_ROWS
    for rows in (each for each in parts if each.length):
        most = min(most, _MOST_SAMPLED_VALUES // max(1, rows.values_a_row))
        kept.append(rows)
        lots.append(random.random(rows.length))
        if sum(map(len, lots)) > 2 * most:
            kept, lots = thinned(most)
            kept = [Rows.from_state(Rows.chained(kept).to_state(), ())]
            lots = [np.concatenate(lots)]
    return thinned(most)[0] if kept else []


def _rows_of_commonest(column: MixedColumn) -> int:
    if column.vectors and column.vectors.keys:
        return int(np.bincount(column.vectors.keys.codes).max(initial=0))
    return int(column.has_value().sum())


def _notice_doubts(name: str, values: MixedColumn, binner: Binner, *, is_named: bool) -> None:
    texts = [x for x in binner.spelled_alike(values.others()[1]).counts() if x is not None]
    if texts and binner.edges is not None:
        notice_text_among_numbers(name, texts)
        return
    Lookalikes(name, notice).see(texts)
    if not is_named:
        notice_numbers_with_units(name, texts)


class Features:
    def __init__(self, sample: Sequence[Rows], columns: Columns, kinds: Mapping[str, str]) -> None:
        rows = Rows.chained([*sample] or [Rows.blank(())])
        reserved = [*columns.by, ", ".join(columns.by), *columns.challengers, str(columns.version)]
        values = {x: y for x, y in rows.features.items() if named_by(x, columns.features, reserved)}
        values.pop(columns.text or "", None)
        check_feature_count(
            max([len(values), *(x.vectors.lengths.max() for x in values.values() if x.vectors)])
        )
        self._encoder = encoder = RowEncoder(kinds)
        fewest = min(max(rows.length // _ROWS_FOR_A_VALUE, _FEWEST_VALUES), _ENOUGH_VALUES)
        encoder.fit(
            values, min(fewest, max(map(_rows_of_commonest, values.values()), default=0) // 4)
        )
        codes = encoder.encode(values, np.arange(rows.length), takes_new=False)
        if left_out := [str(name) for name, found in encoder.types.items() if found.objection]:
            notice(
                f"left out {listed(left_out)} as ids or times; "
                "--as-labels or --as-numbers keeps one"
            )
        self._slots = encoder.counted(rows.length)
        self.count, self._last_row = len(self._slots), rows.length
        self._values_before_freeing = FEW_VALUES_KEPT
        self.are_sparse = len(codes.values) < _SPARSE_SHARE * self.count * rows.length
        self.hidden = {*encoder.names([*encoder.nameless(0, has_text=bool(columns.text))])}
        if not self.count:
            raise InputError("none of the --features varies, other than ids and times")
        for name in filter(values.__contains__, map(str, encoder.names(self._slots))):
            _notice_doubts(name, values[name], encoder.types[name].binner, is_named=name in kinds)

    def parts(
        self, rows: Rows, held: Callable[[], Iterable[Column]]
    ) -> Iterator[tuple[Rows, Vectors]]:
        """A few rows at a time, with their codes.

        A code keeps its meaning until the next part, or while it is in a packed row that is `held`.
        """
        encoder = self._encoder
        step = max(1, min(_MOST_ROWS_AT_A_TIME, _VALUES_AT_A_TIME // max(1, rows.values_a_row)))
        for start in range(0, rows.length, step):
            own = rows.take(slice(start, start + step))
            numbers = np.full(own.length, self._last_row)
            yield own, encoder.encode(own.features, numbers, takes_new=False)
            if encoder.most_values() > self._values_before_freeing:
                encoder.free_values(_codes_in([x for each in held() for x in each.counts()]).values)
                # Freeing reads all held rows, so it waits until the values have doubled.
                kept = encoder.most_values()
                room = min(kept + FEW_VALUES_KEPT, (MOST_VALUES - kept) // 2)
                self._values_before_freeing = kept + room

    def repeated(self, samples: Samples, codes: Vectors) -> Samples:
        """Each sample once for each feature, whose value takes the place of the class."""
        again = np.repeat(np.arange(samples.length), self.count)
        sources: list[Source] = [part_of(each, again) for each in samples.sources]
        sources[-2] = self._encoder.decoded(as_matrix(codes.offsets, codes.values, self._slots))
        weights = None if samples.weights is None else samples.weights[again]
        return Samples(sources, weights, None if samples.times is None else samples.times[again])

    def summed(self, samples: Samples, codes: Vectors) -> Samples:
        """The same counts in no order, at a cost that follows the values that are present."""
        *keys, _, pred = samples.columns()
        owners = joined([*keys, pred])
        own, values, weights = self._encoder.cells(
            codes, owners.codes, self._slots, samples.weights
        )
        *keys, pred = parts_of_labels(Column(own, owners.labels), len(keys) + 1)
        return Samples([*keys, values, pred], weights)

    def unpacked(self, samples: Samples) -> Samples:
        """`summed`, for samples whose classes are packed rows."""
        return self.summed(samples, _codes_in(samples.columns()[-2].listed()))


def with_features(
    read: Iterator[Read],
    source: Input,
    reader: RowReader,
    kinds: Mapping[str, str],
    *,
    is_live: bool,
) -> tuple[Features | None, Iterator[Read]]:
    """The features, if any are named; and all the rows still. A file is read twice."""
    columns = reader.columns
    if not columns.features:
        return None, read
    if source.size is not None:
        own = columns._replace(true=None, id=None, weight=None, time=None)
        as_labels = [name for name, kind in kinds.items() if kind == "labels"]
        quiet = RowReader(
            own, reader.time_format, lambda _: None, needs_time=False, as_labels=as_labels
        )
        quiet.reserved = reader.reserved
        blocks = source.blocks(quiet.request, quiet.is_in_doubt)

        def rows_of(block: Block) -> Rows:
            rows, _ = quiet.read(block)
            refuse_bad_vectors(block)
            return rows

        return Features(_sample_of_all(map(rows_of, blocks)), columns, kinds), read
    first, wanted = list[Read](), FIRST_ROWS if is_live else _FIRST_OF_A_PIPE
    for each in read:
        first.append(each)
        if sum(rows.length for rows, _ in first) >= wanted:
            break
    sample = [Rows.chained([rows for rows, _ in first]).take(slice(wanted))] if first else []
    return Features(sample, columns, kinds), chain(first, read)
