"""What `watch` reads from, and what that hands over."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

from incremental_info._data.types import State
from incremental_info._reading.blocks import Block, Notice
from incremental_info._reading.rows import ReadRows, RowReader


class Gap(NamedTuple):
    """Rows that were, or may have been, missed."""

    # 0 if it is not known how many.
    rows: int
    text: str


class Outage(NamedTuple):
    """Why a source cannot be read, or for how long it could not."""

    # None once it is over.
    text: str | None
    # How long rows were kept from coming; the stream's clock is not to count that as silence.
    seconds: float = 0


class Delivery(NamedTuple):
    """A block of rows, and the position in the source after it."""

    # None if there are no rows to read.
    block: Block | None
    # Where to go on from, once the block is counted.
    position: State | None
    # Names the place of a fault, where a line number would not do.
    place: Callable[[int], str] | None = None
    interruption: Gap | Outage | None = None
    # In place of a block, from a source that has had to read its rows already.
    read: ReadRows | None = None


# None says that there is nothing new.
Deliveries = Iterator[Delivery | None]


class Source(Protocol):
    """What every source provides."""

    @property
    def address(self) -> str: ...

    @property
    def name(self) -> str:
        """The stream's, unless the user gives another."""

    @property
    def ends(self) -> bool: ...

    @property
    def blocks_while_silent(self) -> bool:
        """As a pipe does, which cannot say that there is nothing new."""

    def own_position(self, positions: Sequence[State], notice: Notice) -> State | None:
        """Which of the saved ones, latest first, it goes on from."""

    def deliveries(
        self, reader: RowReader, position: State | None, notice: Notice
    ) -> Deliveries: ...
