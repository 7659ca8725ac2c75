"""The versions that a stream has had, each with its latest rows."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, field

from incremental_info._data.types import Array
from incremental_info._keyed.table import MOST_VERSIONS
from incremental_info._stream.batch import Evidence
from incremental_info._stream.samples import Sample

_ROWS_KEPT, _VERSIONS_WITH_ROWS = 1000, 20


class VersionRows(Struct):
    """A version's first row, its number of rows, and the latest of them."""

    began: int
    count: int = 0
    rows: Sample | None = None


class VersionHistory(Struct):
    """The versions in one kind of evidence, with the latest to be seen last."""

    versions: dict[Any, VersionRows] = field(default_factory=dict)
    # The last that had rows enough, in a tuple.
    latest: tuple[Any, ...] = ()

    def take_in(self, new: Evidence[Sample], own: dict[Hashable, Array]) -> None:
        """`own` has each version's places among the new rows."""
        versions = self.versions
        for name, places in sorted(own.items(), key=lambda each: each[1][-1]):
            versions[name] = each = versions.pop(name)
            each.count += len(places)
        for age, (name, each) in enumerate([*versions.items()][::-1]):
            if age >= 2 * MOST_VERSIONS:
                del versions[name]
            elif age >= _VERSIONS_WITH_ROWS and (name,) != self.latest:
                each.rows = None
            elif name in own:
                rows = new.sample.take(own[name][-_ROWS_KEPT:])
                each.rows = rows.after(each.rows).latest(_ROWS_KEPT)


class BatchPosition(NamedTuple):
    """A place in a batch that has yet to be taken in, and the versions' rows up to it."""

    succession: VersionHistory
    new: Evidence[Sample]
    own: dict[Hashable, Array]
    place: int

    @property
    def row(self) -> int:
        return int(self.new.stamps.rows[self.place])

    def _places(self, name: Hashable, count: int) -> Array:
        places = self.own.get(name, np.empty(0, np.int64))
        return places[: places.searchsorted(self.place, "right")][-count:]

    def _kept(self, name: Hashable) -> Sample | None:
        return known.rows if (known := self.succession.versions.get(name)) else None

    def latest(self, name: Hashable, count: int = _ROWS_KEPT) -> Sample:
        rows = self.new.sample.take(self._places(name, count))
        return rows if len(rows) == count else rows.after(self._kept(name)).latest(count)
