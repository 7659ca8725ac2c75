"""`--features`: rows as pairs of a feature and its value, under bins that a sample has set."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

import numpy as np

from incremental_info._cli.notices import notice_text_among_numbers
from incremental_info._cli.output import notice
from incremental_info._core.selection.codes import as_matrix
from incremental_info._data.columns import Column, Source, joined, part_of, parts_of_labels
from incremental_info._data.frames import check_feature_count, named_by
from incremental_info._data.rows import Rows
from incremental_info._data.samples import Samples
from incremental_info._data.types import Array
from incremental_info._data.vectors import Vectors
from incremental_info._profiling.encoder import FIRST_ROWS
from incremental_info._profiling.row_encoder import RowEncoder
from incremental_info._reading.blocks import Block, InputError, listed
from incremental_info._reading.rows import Columns, RowReader
from incremental_info._sources.parts import Input
from incremental_info._sources.profiles import refuse_bad_vectors

# A file's bins come from all over it, by so many rows and values at most; a pipe's from its start.
_MOST_SAMPLED_ROWS, _MOST_SAMPLED_VALUES, _FIRST_OF_A_PIPE = 200_000, 10**7, 10_000
_MOST_ROWS_AT_A_TIME, _VALUES_AT_A_TIME = 1 << 14, 1 << 21
# A feature counts if the sample has this many of its values, or has it in a quarter of its rows.
_FEWEST_VALUES = 10

Read = tuple[Rows, Array]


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
            kept, lots = (
                [Rows.from_state(Rows.chained(kept).to_state(), ())],
                [np.concatenate(lots)],
            )
    return thinned(most)[0] if kept else []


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
        encoder.fit(values, min(_FEWEST_VALUES, rows.length // 4))
        encoder.encode(values, np.arange(rows.length), takes_new=False)
        if left_out := [str(name) for name, found in encoder.types.items() if found.objection]:
            notice(
                f"left out {listed(left_out)} as ids or times; "
                "--as-labels or --as-numbers keeps one"
            )
        self._slots = encoder.counted(rows.length)
        self.count, self._last_row = len(self._slots), rows.length
        self.hidden = {*encoder.names([*encoder.nameless(0, has_text=bool(columns.text))])}
        if not self.count:
            raise InputError("none of the --features varies, other than ids and times")
        for name in encoder.names(self._slots):
            has_bins = encoder.types[name].binner.edges is not None and name in values
            texts = values[str(name)].others()[1].counts() if has_bins else {}
            if texts.keys() - {None}:
                notice_text_among_numbers(str(name), [x for x in texts if x is not None])

    def codes(self, rows: Rows, *, are_repeated: bool) -> Iterator[tuple[slice, Vectors]]:
        """For a few rows at a time. Each part must be used before the next is asked for."""
        step = _VALUES_AT_A_TIME // (self.count if are_repeated else max(1, rows.values_a_row))
        step = max(1, min(_MOST_ROWS_AT_A_TIME, step))
        for part in (slice(at, at + step) for at in range(0, rows.length, step)):
            own = rows.take(part)
            numbers = np.full(own.length, self._last_row)
            yield part, self._encoder.encode(own.features, numbers, takes_new=False)
            self._encoder.keep_only(np.empty(0, np.uint32))

    def repeated(self, samples: Samples, codes: Vectors, place: int) -> Samples:
        """Each sample once for each feature, whose values stand at `place` among the variables."""
        again = np.repeat(np.arange(samples.length), self.count)
        sources: list[Source] = [part_of(each, again) for each in samples.sources]
        sources[place] = self._encoder.decoded(as_matrix(codes.offsets, codes.values, self._slots))
        weights = None if samples.weights is None else (samples.weights[again] > 0).astype(float)
        return Samples(sources, weights, None if samples.times is None else samples.times[again])

    def summed(self, samples: Samples, codes: Vectors, place: int) -> Samples:
        """The same counts in no order, at a cost that follows the values that are present."""
        if samples.weights is not None:
            samples, codes = samples.take(kept := np.flatnonzero(samples.weights)), codes.take(kept)
        others = samples.columns()
        del others[place]
        owners = joined(others)
        own, values, weights = self._encoder.cells(codes, owners.codes, self._slots)
        sources: list[Source] = [*parts_of_labels(Column(own, owners.labels), len(others))]
        sources.insert(place % len(samples.sources), values)
        return Samples(sources, weights)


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
