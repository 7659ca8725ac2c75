"""A file or a pipe that is read to its end."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from incremental_info._data.types import State
from incremental_info._reading.blocks import InputError, Notice, Request
from incremental_info._reading.rows import RowReader
from incremental_info._sources.files import blocks_from, is_regular, name_of, open_input
from incremental_info._sources.identity import Position, continues, fingerprint, goes_on_from
from incremental_info._sources.parts import Input, parts_of
from incremental_info._sources.source import Deliveries, Delivery
from incremental_info._state.structs import from_state, to_state


class WholeFile(NamedTuple):
    """The source for a file without `--follow`."""

    address: str
    encoding: str | None
    # Whether a later run may go on from where this one ends.
    is_resumable: bool

    @property
    def name(self) -> str:
        return Path(name_of(self.address)).name

    @property
    def ends(self) -> bool:
        return True

    @property
    def blocks_while_silent(self) -> bool:
        return not os.path.isfile(self.address)

    def own_position(self, positions: Sequence[State], notice: Notice) -> State | None:
        """A file is known by its content, as it may have moved."""
        saved = (
            [] if self.blocks_while_silent else [(from_state(Position, x), x) for x in positions]
        )
        alike = (x for at, x in saved if at.fingerprint[0] and goes_on_from(Path(self.address), at))
        here = (x for at, x in saved if at.place == os.path.abspath(self.address))
        return next(alike, None) or next(here, None) or next(iter(positions), None)

    def deliveries(self, reader: RowReader, position: State | None, notice: Notice) -> Deliveries:
        if self.address != "-":
            os.stat(self.address)  # A wrong name is refused before anything is served.
        return self._read(
            reader.request, from_state(Position, position) if position else None, notice
        )

    def _read(self, request: Request, start: Position | None, notice: Notice) -> Deliveries:
        if os.path.isdir(self.address):
            parts = Input(parts_of(self.address), {}, self.encoding)
            yield from (Delivery(block, None) for block in parts.blocks_with_faults(request))
            return
        with open_input(self.address) as file:
            if not is_regular(file):  # A pipe cannot be read again, so it has no position.
                yield from (Delivery(x, None) for x, _ in blocks_from(file, request, self.encoding))
                return
            if start and not continues(file, start.fingerprint):
                raise InputError(
                    "this is not the file that the state was saved on, nor that file grown: "
                    "name another --state, or use --follow for a log that is rotated"
                )
            if self.is_resumable:
                text = "the last line has no end yet, so it waits for the next run"
                request = request._replace(on_unfinished_line=lambda: notice(text))
            known = fingerprint(file, os.fstat(file.fileno()).st_size)
            place = os.path.abspath(self.address)
            for block, end in blocks_from(
                file, request, self.encoding, start.offset if start else 0
            ):
                yield Delivery(block, to_state(Position(place, end, known)))
