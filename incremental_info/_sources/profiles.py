"""Whole files, column by column: which columns hold numbers, and how their labels are spread."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from incremental_info._data.columns import Column
from incremental_info._profiling.binner import FEW_VALUES, Binner
from incremental_info._profiling.survey import Profile, Survey
from incremental_info._reading.blocks import Block, Request
from incremental_info._reading.values import mixed_column_of
from incremental_info._sources.files import naming, on_disk, open_input, read_blocks


class Rereadable:
    def __init__(self, file: io.BufferedReader, encoding: str | None) -> None:
        self._file, self._encoding = file, encoding

    def blocks(self, request: Request) -> Iterator[Block]:
        self._file.seek(0)
        return read_blocks(self._file, request, self._encoding)


@contextmanager
def rereadable(path: str, encoding: str | None) -> Iterator[Rereadable]:
    """Bins need one pass over a file and counts another, so a pipe is copied to disk."""
    with naming(path), open_input(path) as file, on_disk(file) as whole:
        yield Rereadable(whole, encoding)


def fit_binners(
    blocks: Iterator[Block], n_bins: int, few_values: int = FEW_VALUES
) -> dict[str, Binner]:
    surveys: dict[str, Survey] = {}
    for block in blocks:
        for name in block.fields:
            if name not in surveys:
                surveys[name] = Survey()
            surveys[name].see(mixed_column_of(block, name))
    return {name: survey.binner(n_bins, few_values) for name, survey in surveys.items()}


def coded(block: Block, name: str, binner: Binner) -> Column:
    return binner.column(mixed_column_of(block, name, numeric=binner.bins is not None))


def profile_columns(
    blocks: Iterator[Block], binners: Mapping[str, Binner], reference: Mapping[str, Profile]
) -> dict[str, Profile]:
    """A profile for each coded column that the file has."""
    profiles: dict[str, Profile] = {}
    rows = 0
    for block in blocks:
        rows += block.length
        for name, own_name in block.matching(binners).items():
            known = reference.get(name, Profile()).counts
            profiles.setdefault(name, Profile()).add(coded(block, own_name, binners[name]), known)
    for profile in profiles.values():
        profile.skipped = rows - profile.rows
    return profiles
