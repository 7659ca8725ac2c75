"""The table of classes by clusters: one for all rows, or one for each version."""

from collections.abc import Mapping, Sequence
from typing import Self

from msgspec import Struct

from incremental_info._core.tables.table import Reader
from incremental_info._cube import Cube
from incremental_info._data.columns import Column
from incremental_info._reports.scoreboard import Scoreboard
from incremental_info._stream.batch import Predictions
from incremental_info._stream.curve import Curve
from incremental_info._stream.settings import Settings
from incremental_info._stream.timeline import Readings, Timeline
from incremental_info._stream.version_tables import VersionTables
from incremental_info._tables import Contingency


class ScoreTables(Struct):
    """Holds whichever of the two is in use."""

    table: Contingency
    # Where there are versions, this takes the table's place.
    by_version: VersionTables | None = None

    @classmethod
    def of(cls, settings: Settings) -> Self:
        by_version = VersionTables(settings.window) if settings.model_version else None
        return cls(Contingency(settings.window), by_version)

    @property
    def in_use(self) -> Contingency | VersionTables:
        return self.table if self.by_version is None else self.by_version

    def feed(
        self,
        timeline: Timeline,
        rows: Predictions,
        pred: Column,
        readers: Mapping[Curve, Reader],
        own: Sequence[Readings] = (),
    ) -> None:
        keys = [rows.versions] if rows.versions and self.by_version is not None else []
        timeline.feed(self.in_use, [*keys, rows.true, pred], rows.stamps, readers, own=own)

    def cube(self) -> Cube:
        return Cube.of(self.table) if self.by_version is None else self.by_version.cube()

    def read(self, board: Scoreboard) -> Mapping[str, float | None]:
        return board.read(self.table) if self.by_version is None else self.cube().scores(board)

    def lone_table(self) -> Contingency | None:
        """None while the window holds several versions."""
        if self.by_version is None:
            return self.table
        return self.cube().table() if len(self.by_version) < 2 else None
