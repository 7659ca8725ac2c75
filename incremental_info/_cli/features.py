"""`--features`: rows as pairs of a feature and its value, under bins that a sample has set."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

import numpy as np

from incremental_info._cli.notices import notice_text_among_numbers
from incremental_info._cli.output import notice
from incremental_info._data.columns import Column, Source, part_of
from incremental_info._data.frames import check_feature_count, named_by
from incremental_info._data.rows import Rows
from incremental_info._data.samples import Samples
from incremental_info._data.types import Array
from incremental_info._profiling.coder import (
    FIRST_ROWS,
    MOST_ROWS_AT_A_TIME,
    Coder,
    describable,
    stacked,
)
from incremental_info._reading.blocks import Block, InputError, listed
from incremental_info._reading.rows import Columns, RowReader
from incremental_info._sources.parts import Input
from incremental_info._sources.profiles import refuse_bad_vectors

# A file's bins come from all over it, by so many rows and values at most; a pipe's from its start.
_MOST_SAMPLED_ROWS, _MOST_SAMPLED_VALUES, _FIRST_OF_A_PIPE = 200_000, 10**7, 10_000
_VALUES_AT_A_TIME = 1 << 21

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
        self._coder = coder = Coder({**kinds})
        coder.codes(values, np.arange(rows.length))
        check_feature_count(
            max([len(values), *(x.vectors.lengths.max() for x in values.values() if x.vectors)])
        )
        if left_out := coder.ids_and_times():
            notice(
                f"left out {listed(left_out)} as ids or times; "
                "--as-labels or --as-numbers keeps one"
            )
        varied = set(coder.varied())
        self._places = [at for at, each in enumerate(coder.features) if each.name in varied]
        self._features, self.count = [coder.features[at] for at in self._places], len(varied)
        shown = set(describable(coder.features, has_text=bool(columns.text)))
        self.hidden = {each.name for at, each in enumerate(coder.features) if at not in shown}
        if not self._features:
            raise InputError("none of the --features varies, other than ids and times")
        for each in self._features:
            if texts := each.texts_among_numbers():
                notice_text_among_numbers(each.name, texts)
        self._last_row = rows.length

    def values(self, rows: Rows) -> Iterator[tuple[slice, Column]]:
        """For a few rows at a time: each one's features in turn."""
        step = max(1, min(MOST_ROWS_AT_A_TIME, _VALUES_AT_A_TIME // self.count))
        for part in (slice(at, at + step) for at in range(0, rows.length, step)):
            own = rows.take(part)
            codes = self._coder.known_codes(own.features, np.full(own.length, self._last_row))
            yield part, stacked(codes[:, self._places], self._features)

    def repeated(self, samples: Samples, values: Column, place: int) -> Samples:
        """Each sample once for each of its values, which stand at `place` among the variables."""
        again = np.repeat(np.arange(samples.length), self.count)
        sources: list[Source] = [part_of(each, again) for each in samples.sources]
        sources[place] = values
        weights = None if samples.weights is None else (samples.weights[again] > 0).astype(float)
        return Samples(sources, weights, None if samples.times is None else samples.times[again])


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
