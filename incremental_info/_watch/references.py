"""`--reference`: what each watched column is compared with."""

import zlib
from collections.abc import Iterator, Mapping

import numpy as np

from incremental_info._data.rows import has_label
from incremental_info._data.types import Floats
from incremental_info._profiling.binner import Binner
from incremental_info._profiling.profile import Profile
from incremental_info._profiling.survey import BINS, binned_integers_notice
from incremental_info._reading.blocks import Block, InputError, Notice, Request, listed
from incremental_info._reading.rows import Columns
from incremental_info._reading.values import labels_of, mixed_column_of, weights_of
from incremental_info._sources.files import refuse_faults
from incremental_info._sources.profiles import (
    Rereadable,
    count_columns,
    is_binned,
    survey_columns,
)


def checksum(profiles: Mapping[str, Profile]) -> int:
    counts = sorted(
        (name, sorted(map(str, each.counts.items()))) for name, each in profiles.items()
    )
    return zlib.crc32(ascii(counts).encode())


class ReferenceFile:
    """Is read as the stream is: by weight, and without the rows that only bring a label."""

    def __init__(self, source: Rereadable, columns: Columns, kinds: Mapping[str, str]) -> None:
        self._source, self._columns = source, columns
        self._kinds = {**kinds, columns.pred: "labels"}
        self._watched = [columns.pred, *columns.drift]
        wanted = [*self._watched, *filter(None, [columns.weight])]
        self._request = Request(wanted, optional=True)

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

    def _blocks(self, binners: Mapping[str, Binner]) -> Iterator[Block]:
        numeric = is_binned(binners)
        return self._source.blocks(self._request, lambda n: n == self._columns.weight or numeric(n))

    def _count(self, binners: Mapping[str, Binner], columns: set[str]) -> dict[str, Profile]:
        profiles = {name: Profile(binner) for name, binner in binners.items()}
        for block in self._blocks(binners):
            weights = self._weights(block, columns)
            is_padded = not {self._columns.pred, self._columns.weight} & columns
            for name, profile in profiles.items():
                numeric = profile.binner.edges is not None
                values = mixed_column_of(block, name, numeric=numeric, lenient=True)
                present = weights if values.absent is None else weights * ~values.absent
                profile.add(profile.binner.column(values), present)
                profile.add_missing(-block.blank_rows() if is_padded and profile.missing else 0)
        return {name: profile for name, profile in profiles.items() if profile.counts}

    def profiles(self, notice: Notice) -> dict[str, Profile]:
        """For those of the watched columns that have values in the file."""
        surveys = survey_columns(self._source, self._request, self._kinds)
        filled = [name for name, each in surveys.items() if each.numbers + each.texts]
        natures = {
            name: surveys[name].nature(BINS, self._kinds.get(name))
            for name in self._watched
            if name in filled
        }
        if not natures:
            raise InputError(f"there are no values for {listed(self._watched)}")
        if absent := [name for name in self._watched if name not in natures]:
            notice(f"the reference has no {listed(absent)}, so the first window serves for that")
        if self._columns.weight and self._columns.weight not in filled:
            notice(f"the reference has no {listed([self._columns.weight])}, so its rows weigh 1")
        if codes := [name for name, each in natures.items() if each.has_binned_integers]:
            notice(binned_integers_notice(listed(codes, 100), "name them in --as-labels"))
        binners = {name: each.binner for name, each in natures.items()}
        if self._columns.pred in binners:
            binners[self._columns.pred] = Binner()
        return self._count(binners, set(filled))

    def may_be_that_of_format_1(self, saved_checksum: int, saved: Mapping[str, Profile]) -> bool:
        """That format has one checksum, of the file's unweighted counts in the bins of the day."""
        binners = {name: each.binner for name, each in saved.items()}
        found = count_columns(self._blocks(binners), binners).profiles
        found = {name: profile for name, profile in found.items() if profile.counts}
        # After a reset those bins are gone, and the file no longer matters.
        was_reset = checksum({name: saved[name] for name in found}) != saved_checksum
        return checksum(found) == saved_checksum or (was_reset and saved_checksum != checksum({}))
