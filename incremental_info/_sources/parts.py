"""A table in one file or several, or in a folder of parts as Spark and Hive write it."""

import io
import os
import re
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np

from incremental_info._data.types import Array
from incremental_info._reading.arrays import field_of_text
from incremental_info._reading.blocks import (
    Block,
    Field,
    InputError,
    Notice,
    Request,
    UnseenColumns,
    find_column,
    missing_column,
)
from incremental_info._reading.guessing.look_ahead import held_while_in_doubt
from incremental_info._sources.files import (
    blocks_from,
    name_of,
    naming,
    on_disk,
    open_input,
    refuse_faults,
)
from incremental_info._sources.table_logs import committed

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class DataFile(NamedTuple):
    """A file, and the values that its folders give to columns."""

    path: str
    # The columns that its folders' names give, as in day=2024-01-31.
    keys: Mapping[str, str | None]


def _by_numbers(path: Path) -> list[object]:
    """So that part-2 comes before part-10."""
    return [int(x) if at % 2 else x for at, x in enumerate(re.split(r"([0-9]+)", str(path)))]


def _files_under(folder: Path, root: Path, linked: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """A name that begins with a point or an underscore is the writer's own, as `_SUCCESS` is.

    A link to a folder is followed, unless that would read files twice.
    """
    for path in folder.iterdir():
        if path.is_file() and path.name[0] not in "._" and path.stat().st_size:
            yield path
        elif path.is_dir() and (path.name[0] not in "._" or "=" in path.name):
            target = path.resolve()
            if not path.is_symlink():
                yield from _files_under(path, root, linked)
            elif not any(
                target.is_relative_to(x) or x.is_relative_to(target) for x in (root, *linked)
            ):
                yield from _files_under(path, root, linked | {target})


def _parts_in(folder: Path) -> Iterator[DataFile]:
    for path in committed(sorted(_files_under(folder, folder.resolve()), key=_by_numbers)):
        folders = path.relative_to(folder).parts[:-1]
        pairs = (map(unquote, each.split("=", 1)) for each in folders if "=" in each)
        yield DataFile(str(path), {key: None if x == _HIVE_NULL else x for key, x in pairs})


def parts_of(path: str) -> list[DataFile]:
    return (
        list(_parts_in(Path(path))) if path != "-" and os.path.isdir(path) else [DataFile(path, {})]
    )


def _lacking(
    of_file: Callable[[str], Array | None], keys: Container[str], name: str
) -> Array | None:
    return None if name in keys else of_file(name)


def _blocks_of_part(
    part: DataFile, file: io.BufferedReader, request: Request, encoding: str | None
) -> Iterator[Block]:
    keys = list(part.keys)
    places = {x: at for x in request.names if (at := find_column(x, keys)) is not None}
    if request.others:
        taken = {*places.values()}
        places |= {
            x: at for at, x in enumerate(keys) if at not in taken and x not in request.unwanted
        }
    own = request._replace(names=[name for name in request.names if name not in places])
    for block, _ in blocks_from(file, own, encoding):
        for name, place in places.items():
            value = field_of_text([part.keys[keys[place]]]).values
            block.fields[name] = Field(np.zeros(block.length, np.int32), value)
        block.keys = block.keys and [*block.keys, *keys]
        block.lacking = partial(_lacking, block.lacking, places)
        yield block


class Input:
    """One table, read block by block from its files."""

    def __init__(
        self, parts: list[DataFile], pipes: dict[str, io.BufferedReader], encoding: str | None
    ) -> None:
        """`pipes` are those of the parts that cannot be opened by their path again."""
        self._parts, self._pipes, self._encoding = parts, pipes, encoding
        self.size = None if pipes else sum(os.path.getsize(part.path) for part in parts)
        self.bytes_read = 0

    def blocks_with_faults(self, request: Request) -> Iterator[Block]:
        done, is_one_of_many = 0, len(self._parts) > 1
        for part in self._parts:
            with ExitStack() as stack:
                stack.enter_context(naming(part.path) if is_one_of_many else nullcontext())
                file = self._pipes.get(part.path) or stack.enter_context(open_input(part.path))
                if file.seekable() and self.bytes_read:  # It is being read again.
                    file.seek(0)
                for block in _blocks_of_part(part, file, request, self._encoding):
                    block.unit = f"{name_of(part.path)}, " * is_one_of_many + block.unit
                    self.bytes_read = max(1, done + file.tell()) if file.seekable() else 0
                    yield block
            done = self.bytes_read

    def _faultless(self, request: Request) -> Iterator[Block]:
        unseen = UnseenColumns(() if request.optional else request.names)
        separator_roles: dict[str, dict[str, str]] = {}
        for block in self.blocks_with_faults(request):
            block.separator_roles = separator_roles
            refuse_faults(block)
            unseen.see(block)
            yield block
        if unseen.keys is not None and unseen.names:
            raise missing_column(unseen.names, unseen.keys)

    def blocks(
        self,
        request: Request,
        is_in_doubt: Callable[[Block], bool] = lambda block: False,
        notice: Notice | None = None,
    ) -> Iterator[Block]:
        """Every block, stopping at the first fault. On a pipe, `notice` hears why rows wait."""
        is_live = not all(each.seekable() for each in self._pipes.values())
        unsaid = [notice] if notice and is_live else []

        def waits(block: Block) -> bool:
            if (in_doubt := is_in_doubt(block)) and unsaid:
                unsaid.pop()(
                    "a date such as 01/02/2024 or a number such as 1,250 is ambiguous, so the rows "
                    "wait for one that settles it; for dates, --date-order saves the wait"
                )
            return in_doubt

        return held_while_in_doubt(self._faultless(request), lambda block: block, waits)


@contextmanager
def opened(
    paths: Sequence[str], encoding: str | None, *, is_read_twice: bool = False
) -> Iterator[Input]:
    """A pipe that is to be read twice is copied to disk."""
    with ExitStack() as stack:
        stack.enter_context(naming(paths[0]) if len(paths) == 1 else nullcontext())
        if len(files := [Path(path) for path in paths if os.path.isfile(path)]) > 1:
            left_out = set(files) - set(committed(files))  # As a shell's * names them.
            paths = [path for path in paths if Path(path) not in left_out]
        if not (parts := [part for path in paths for part in parts_of(path)]):
            raise InputError("the folder has no files with data")
        if len({os.path.realpath(part.path) for part in parts}) < len(parts):
            raise InputError("a file is named twice, so its rows would count twice")
        pipes = {}
        for path in (x for x, _ in parts if x == "-" or not os.path.isfile(x)):
            file = stack.enter_context(open_input(path))
            pipes[path] = stack.enter_context(on_disk(file)) if is_read_twice else file
        yield Input(parts, pipes, encoding)
