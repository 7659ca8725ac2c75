"""What every format is asked for, and what it gives back."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from incremental_info._data.frames import named_by
from incremental_info._data.types import Array
from incremental_info._data.vectors import Vectors

# Takes a remark on the input that is no error.
Notice = Callable[[str], None]

# What R, SQL, pandas and ARFF write where there is no value.
MISSING_WORDS = frozenset(["NA", "NULL", "null", "NaN", "nan", "\\N", "?"])


class InputError(ValueError):
    """A mistake in the input, in a sentence that gives the cause, the place and the remedy."""


class Request(NamedTuple):
    """The columns to read."""

    names: Sequence[str]
    # Those whose spelling does not matter, as they are not labels.
    numeric: frozenset[str] = frozenset()
    # Whether to read every other column too, under its own name.
    others: bool = False
    # Whether bad rows will be skipped, so that none may stop or hold up the rest.
    lenient: bool = False
    # Whether a name that the input lacks is passed over.
    optional: bool = False
    # Those of the other columns that need not be read after all.
    unwanted: frozenset[str] = frozenset()
    # The columns in which these words, without quotes, stand for no value.
    may_be_missing: frozenset[str] = frozenset()
    missing_words: frozenset[str] = frozenset()
    # For text that may still be growing: a last line without an end is left, and this is called.
    on_unfinished_line: Callable[[], None] | None = None
    # A model's inputs: names, which are among the others, and patterns. Their lists are read too.
    inputs: Collection[str] = ()
    # Other columns that may hold vectors; None for all.
    vectors: Collection[str] | None = ()

    @property
    def patterns(self) -> list[str]:
        return [name for name in self.inputs if "*" in name]

    def is_input(self, column: str) -> bool:
        return bool(self.inputs) and named_by(column, self.inputs) is not None

    def takes_vectors(self, column: str) -> bool:
        return self.vectors is None or column in self.vectors or self.is_input(column)


class Fault(NamedTuple):
    line: int
    message: str
    # What a monitor counts it as.
    code: str = "malformed"


class Field(NamedTuple):
    """One column of a block: row i holds `values[codes[i]]`, an Arrow array, mostly distinct."""

    codes: Array
    values: Any


@dataclass
class Block:
    length: int
    fields: dict[str, Field]
    # Finding a row's line can mean parsing again, so it waits until a row is at fault.
    line_of: Callable[[int], int]
    # Records that could not be read; they are not among the rows.
    faults: list[Fault] = field(default_factory=list)
    # About how many bytes it keeps in memory.
    size: int = 0
    unit: str = "line"
    decimal_comma: bool = False
    # For each column, what point and comma have meant in it. A stream's blocks share one.
    separator_roles: dict[str, dict[str, str]] = field(default_factory=dict)
    # The records' own keys, where they may differ from one to the next.
    keys: Sequence[str] | None = None
    # For a column, the rows whose record lacks its key; None if there are none.
    lacking: Callable[[str], Array | None] = lambda name: None
    # How many of the rows are lines of nothing but separators, as spreadsheets leave them.
    blank_rows: Callable[[], int] = lambda: 0
    # For a column, the words that were taken for no value.
    missing_words: dict[str, list[str]] = field(default_factory=dict)
    # The columns that were not read, as they hold lists.
    lists: set[str] = field(default_factory=set)
    # The columns that hold vectors. Their fields hold nulls, or the text that these were read from.
    vectors: dict[str, Vectors] = field(default_factory=dict)
    # A field's values as numbers or as times, so that they are parsed once.
    parsed: dict[tuple[str, str], Any] = field(default_factory=dict)

    def matching(self, names: Iterable[str]) -> dict[str, str]:
        """For each name that a field has, whatever its case or padding, the field's own."""
        own = list(self.fields)
        places = {name: find_column(name, own) for name in names if name not in self.fields}
        exact = {name: name for name in names if name in self.fields}
        return exact | {name: own[place] for name, place in places.items() if place is not None}


NOT_UTF8 = "this is not UTF-8 text: name its encoding, as in --encoding cp1252 or --encoding utf-16"


def plain_name(name: str) -> str:
    return name.strip().casefold()


def shown(text: str) -> str:
    """Quoted, short, and with no control character to act on a terminal."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(names: Iterable[str], most: int = 12) -> str:
    names = list(names)
    return ", ".join(map(shown, names[:most])) + (", ..." if len(names) > most else "")


def find_column(name: str, available: Sequence[str]) -> int | None:
    """The column of that name, whatever its case or padding; an exact match wins."""
    for same in (str, str.strip, plain_name):
        matches = [place for place, other in enumerate(available) if same(other) == same(name)]
        if len(matches) > 1:
            raise InputError(f"{len(matches)} columns are named {shown(name)}: rename all but one")
        if matches:
            return matches[0]
    return None


def missing_column(names: Iterable[str], available: Iterable[str]) -> InputError:
    return InputError(f"there is no column {listed(names)}: choose from {listed(available)}")


def choose_columns(request: Request, available: Sequence[str]) -> dict[str, int]:
    """The place of each column to read, by the name that it goes under."""
    found = {name: find_column(name, available) for name in request.names}
    places = {name: place for name, place in found.items() if place is not None}
    if len(places) < len(found) and not request.optional:
        raise missing_column((name for name in found if name not in places), available)
    for pattern in request.patterns:
        matches = [at for at, name in enumerate(available) if named_by(name.strip(), [pattern])]
        if not (matches or request.optional):
            raise missing_column([pattern], available)
        taken = set(places.values())
        places |= {available[at].strip(): at for at in matches if at not in taken}
    if request.others:
        taken = set(places.values())
        for place, name in enumerate(other.strip() for other in available):
            if name and place not in taken and name not in request.unwanted:
                if name in places:
                    raise InputError(f"two columns are named {shown(name)}: rename one")
                places[name] = place
    return places


class UnseenColumns:
    """JSON records name their own keys, so a column is known to be missing only at the end."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = list(names)
        # Those of the first records that had any.
        self.keys: Sequence[str] | None = None

    def see(self, block: Block) -> None:
        if block.keys is None:  # A table with a header has them all, or is refused.
            self.names = []
        elif self.names:
            self.keys = self.keys or block.keys
            present = set(map(plain_name, block.keys))
            self.names = [name for name in self.names if plain_name(name) not in present]
