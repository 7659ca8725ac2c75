"""Whole files, column by column: which columns hold numbers, and how their labels are spread."""

import io
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from incremental_info._coding import FEW_VALUES, Coder, Readings
from incremental_info._columns import Column
from incremental_info._reading.blocks import Block, Request
from incremental_info._reading.files import naming, on_disk, open_input, read_blocks
from incremental_info._reading.values import readings_of

MOST_LABELS = 100_000
POOLED = "(all others)"
_SAMPLE_SIZE = 200_000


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


class _Survey:
    """A uniform sample of a column's numbers, in bounded memory."""

    def __init__(self) -> None:
        self._random = np.random.default_rng(0)
        self._numbers = self._draws = np.empty(0)
        self._lead = 0  # Of numbers over text.
        self._last, self._counts_up = -np.inf, True

    @np.errstate(invalid="ignore")
    def see(self, readings: Readings) -> None:
        numbers, texts = readings.split()
        steps = np.diff(numbers, prepend=self._last)
        self._counts_up &= bool((steps > 0).all() and (np.floor(numbers) == numbers).all())
        self._last = numbers[-1] if len(numbers) else self._last
        self._lead += len(numbers) - texts
        self._numbers = np.append(self._numbers, numbers)
        self._draws = np.append(self._draws, self._random.random(len(numbers)))
        if len(self._draws) > _SAMPLE_SIZE:
            kept = np.argpartition(self._draws, _SAMPLE_SIZE)[:_SAMPLE_SIZE]
            self._numbers, self._draws = self._numbers[kept], self._draws[kept]

    def coder(self, n_bins: int, few_values: int) -> Coder:
        coder = Coder.fit(self._numbers, self._lead > 0, n_bins, few_values)
        coder.counts_up = self._counts_up and len(self._numbers) > FEW_VALUES
        return coder


def fit_coders(
    blocks: Iterator[Block], n_bins: int, few_values: int = FEW_VALUES
) -> dict[str, Coder]:
    surveys: dict[str, _Survey] = {}
    for block in blocks:
        for name in block.fields:
            if name not in surveys:
                surveys[name] = _Survey()
            surveys[name].see(readings_of(block, name))
    return {name: survey.coder(n_bins, few_values) for name, survey in surveys.items()}


def coded(block: Block, name: str, coder: Coder) -> Column:
    return coder.column(readings_of(block, name, numeric=coder.bins is not None))


@dataclass
class Profile:
    counts: dict[Hashable, int] = field(default_factory=dict)
    skipped: int = 0

    @property
    def rows(self) -> int:
        return sum(self.counts.values())

    def add(self, column: Column, known: Mapping[Hashable, int]) -> None:
        """Past the limit, labels are pooled unless they are `known`."""
        for label, count in zip(column.labels, np.bincount(column.codes).tolist(), strict=False):
            if count and label is not None:
                if len(self.counts) >= MOST_LABELS or POOLED in known:
                    label = label if label in self.counts or label in known else POOLED
                self.counts[label] = self.counts.get(label, 0) + count


def profile_columns(
    blocks: Iterator[Block], coders: Mapping[str, Coder], reference: Mapping[str, Profile]
) -> dict[str, Profile]:
    """A profile for each coded column that the file has."""
    profiles: dict[str, Profile] = {}
    rows = 0
    for block in blocks:
        rows += block.length
        for name, own_name in block.matching(coders).items():
            known = reference.get(name, Profile()).counts
            profiles.setdefault(name, Profile()).add(coded(block, own_name, coders[name]), known)
    for profile in profiles.values():
        profile.skipped = rows - profile.rows
    return profiles
