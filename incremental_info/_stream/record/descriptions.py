"""What the clusters were like at some rows of the past, so that a fault does not erase it."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct, field

from incremental_info._reports.text import printable

# One is kept after this many rows, then each time that the rows have doubled, up to this interval.
_FIRST_ROW, _LONGEST_INTERVAL = 1000, 16_000
_MOST_KEPT, _WORDS_IN_A_NAME = 12, 3


class Description(Struct):
    """The profiles and summaries of the clusters at one row."""

    row: int
    # By cluster: its share and its traits, each with its picture; and its words and examples.
    profiles: dict[str, Any]
    summaries: dict[str, Any]

    @property
    def is_telling(self) -> bool:
        """Whether anything sets most of the clusters apart."""
        names = {**self.profiles, **self.summaries}
        telling = {name for name, each in self.profiles.items() if each["traits"]}
        telling |= {name for name, each in self.summaries.items() if each["words"]}
        return 2 * len(telling) > len(names)

    def plain_profiles(self) -> dict[str, Any]:
        return {
            name: [{x: y for x, y in trait.items() if x != "picture"} for trait in each["traits"]]
            for name, each in self.profiles.items()
        }


def rows_until_next(rows: int) -> int:
    interval = min(_LONGEST_INTERVAL, _FIRST_ROW << (rows // _FIRST_ROW).bit_length())
    return interval - rows % interval


class Descriptions(Struct):
    """A bounded number of descriptions, spread over the past."""

    kept: list[Description] = field(default_factory=list)
    # The row since which the clusters have had their present numbers.
    numbered_from: int = 0

    def add(self, description: Description) -> None:
        if description.is_telling:
            self.kept = [*self.kept, description]
        if len(self.kept) > _MOST_KEPT:  # The one nearest to its neighbour goes.
            gaps = {at: self.kept[at + 1].row - self.kept[at].row for at in range(_MOST_KEPT - 2)}
            del self.kept[min(gaps, key=gaps.__getitem__)]

    def within(self, first: int, last: int) -> Description | None:
        return next((each for each in self.kept[::-1] if first <= each.row <= last), None)

    def of_the_baseline(self, row: int, incidents: Sequence[tuple[int, int]]) -> Description | None:
        """The latest from before this row and outside the incidents; or else the first."""
        earlier = [each for each in self.kept if each.row < row]
        quiet = [x for x in earlier if not any(start < x.row <= end for start, end in incidents)]
        return next(iter([*quiet[::-1], *earlier[::-1], *self.kept]), None)

    def name_of(self, cluster: object) -> str:
        """As in "4 (audio, sound, player)"."""
        name, latest = printable(cluster), self.within(self.numbered_from + _FIRST_ROW // 2, 2**62)
        words = latest.summaries.get(name, {}).get("words", []) if latest else []
        return f"{name} ({', '.join(words[:_WORDS_IN_A_NAME])})" if words else name
