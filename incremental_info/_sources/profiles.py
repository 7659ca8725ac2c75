"""Whole files, column by column: one pass for what each holds, and one for its counts."""

from collections.abc import Callable, Container, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from incremental_info._data.columns import Column, chained
from incremental_info._data.embeddings import EmbeddingCheck
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.rows import has_label
from incremental_info._data.types import Floats, Integers
from incremental_info._measures.dependence import FEWEST_ROWS, ROWS_JUDGED, inflation_of_counts
from incremental_info._profiling.binner import Binner
from incremental_info._profiling.profile import Profile
from incremental_info._profiling.survey import BINS, MOST_LABELS, Survey
from incremental_info._reading.blocks import Block, InputError, Request, find_column
from incremental_info._reading.guessing.numbers import numbers_are_in_doubt
from incremental_info._reading.values import add_vector_faults, mixed_column_of, read_lists
from incremental_info._sources.parts import Input


def refuse_bad_vectors(block: Block) -> Block:
    for fault in (each for each in block.faults if each.code == "bad_vector"):
        raise InputError(f"{block.unit} {fault.line:,}: {fault.message}")
    return block


def blocks_of_numbers(
    source: Input, request: Request, is_numeric: Callable[[str], bool]
) -> Iterator[Block]:
    embeddings = EmbeddingCheck(has_versions=False)

    def with_vectors(block: Block) -> Block:
        for name in [x for x in block.fields if is_numeric(x) and request.takes_vectors(x)]:
            read_lists(block, name)
        add_vector_faults(block, embeddings, None)
        return refuse_bad_vectors(block)

    def is_in_doubt(block: Block) -> bool:
        doubts = [numbers_are_in_doubt(block, name) for name in block.fields if is_numeric(name)]
        return any(doubts)

    return map(with_vectors, source.blocks(request, is_in_doubt))


@dataclass
class ProfileInOrder(Profile):
    """Also keeps its first rows, which show how far neighbours are alike."""

    first_rows: list[Column] = field(default_factory=list)

    def add(
        self, column: Column, weights: Floats | None = None, known: Container[Hashable] = ()
    ) -> None:
        super().add(column, weights, known)
        if (room := ROWS_JUDGED - sum(len(each.codes) for each in self.first_rows)) > 0:
            codes = column.codes[:room].astype(np.min_scalar_type(len(column.labels)))
            self.first_rows.append(Column(codes, column.labels))

    def inflation(self) -> float | None:
        """None if the rows are too few to tell."""
        codes = chained(self.first_rows).codes
        return inflation_of_counts(codes) if len(codes) >= FEWEST_ROWS else None


def as_if_independent(cells: Integers, *profiles: ProfileInOrder) -> Integers:
    """The counts of independent rows that would tell as much. A short file goes by the other."""
    found = [each.inflation() for each in profiles]
    inflations = [each or max(x or 1 for x in found) for each in found]
    return np.rint(cells / inflations).astype(np.int64)


def survey_columns(
    source: Input,
    request: Request,
    kinds: Mapping[str, str],
    check: Callable[[Block], object] = lambda block: None,
) -> dict[str, Survey]:
    """A column that is not named, and is soon seen to be an id or a time, is read no further."""
    surveys: dict[str, Survey] = {}
    rows, judged = 0, False
    for block in blocks_of_numbers(source, request, lambda name: kinds.get(name) != "labels"):
        if rows > MOST_LABELS and not judged:
            others = surveys.keys() - {*request.names}
            unwanted = {
                name: surveys[name]
                for name in others
                if surveys[name].column_type(BINS).is_hopeless
            }
            if unwanted:
                request = request._replace(unwanted=request.unwanted.union(unwanted))
                return surveys | survey_columns(source, request, kinds, check)
            judged = True
        check(block)
        rows += block.length
        for name in block.fields:
            if name not in surveys:
                surveys[name] = Survey(name)
            surveys[name].see(mixed_column_of(block, name, numeric=kinds.get(name) != "labels"))
    for survey in surveys.values():
        survey.rows = rows
    return surveys


def is_binned(binners: Mapping[str, Binner]) -> Callable[[str], bool]:
    """Tells it of a column by its name in a file, whatever its case there."""
    names = [name for name, x in binners.items() if x.edges is not None or x.prototypes is not None]
    known = set(names)
    return lambda name: (
        name in known or (name not in binners and find_column(name, names) is not None)
    )


def coded(block: Block, name: str, binner: Binner) -> Column:
    return binner.column(mixed_column_of(block, name, numeric=binner.edges is not None))


class FileCounts(NamedTuple):
    """The profile of each column of a file."""

    # For each binned column that the file has.
    profiles: dict[str, ProfileInOrder]
    # The names of the file's other columns.
    others: list[str]
    # The lines of nothing but separators, which are not among the counts.
    blank_rows: int


def count_columns(
    blocks: Iterator[Block],
    binners: Mapping[str, Binner],
    known: Mapping[str, Profile] | None = None,
) -> FileCounts:
    """Labels that the `known` profiles have are never pooled."""
    profiles: dict[str, ProfileInOrder] = {}
    others: dict[str, None] = {}
    total = blank_rows = 0
    counted: dict[str, int] = {}
    for block in blocks:
        matches = block.matching(binners)
        total += block.length
        others |= dict.fromkeys(name for name in block.fields.keys() - set(matches.values()))
        for name, own_name in matches.items():
            profile = profiles.setdefault(name, ProfileInOrder(binners[name]))
            labels = known[name].counts if known and name in known else ()
            profile.add(coded(block, own_name, profile.binner), None, labels)
            counted[name] = counted.get(name, 0) + block.length
        if all(each.missing for each in profiles.values()):
            blank_rows += block.blank_rows()
    # In a table of two columns that both have gaps, a row with two gaps is no padding.
    if len(profiles) == 2 and not others and min(p.missing for p in profiles.values()) > blank_rows:
        blank_rows = 0
    for name, profile in profiles.items():
        profile.add_missing(total - counted[name] - blank_rows)
        if blank_rows:  # They must not pass for a run of like rows.
            profile.first_rows = [x.take(np.flatnonzero(has_label(x))) for x in profile.first_rows]
    return FileCounts(profiles, sorted(others), blank_rows)


def count_surveyed(
    source: Input, request: Request, surveys: Mapping[str, Survey], binners: Mapping[str, Binner]
) -> dict[str, ProfileInOrder]:
    """A column whose survey has kept a number for every row is not read again."""
    profiles = {}
    for name, binner in binners.items():
        if (
            binner.edges is not None
            and len(numbers := surveys[name].sample()) == surveys[name].rows
        ):
            profiles[name] = ProfileInOrder(binner)
            profiles[name].add(binner.column(MixedColumn(numbers)))
    if rest := {name: each for name, each in binners.items() if name not in profiles}:
        request = request._replace(unwanted=request.unwanted.union(profiles))
        profiles |= count_columns(
            blocks_of_numbers(source, request, is_binned(rest)), rest
        ).profiles
    return profiles
