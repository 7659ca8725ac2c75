"""Tables whose folders also hold replaced or uncommitted files, and a log of those that count."""

import json
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from incremental_info._reading.blocks import InputError

_SPARK_LOG = "_spark_metadata"


def _format_with_a_log(folder: Path) -> str | None:
    if (folder / "_delta_log").is_dir():
        return "a Delta"
    if (folder / ".hoodie").is_dir():
        return "a Hudi"
    metadata = folder.parent / "metadata" if folder.name == "data" else folder / "metadata"
    return "an Iceberg" if any(metadata.glob("*.metadata.json*")) else None


def _committed_by_spark(log: Path) -> set[str]:
    """The names of the files, which are unique. A compacted entry repeats those before it."""
    names = set()
    for entry in log.iterdir():
        if entry.name.removesuffix(".compact").isdecimal():
            try:
                version, *lines = entry.read_text("utf-8").splitlines()
                paths = [json.loads(line)["path"] for line in lines]
            except (ValueError, KeyError, TypeError):
                version, paths = "", []
            if version != "v1":
                raise InputError(f"{entry} lists the parts that count, and it cannot be read")
            names |= {unquote(path.rpartition("/")[2]) for path in paths}
    return names


def committed(files: Sequence[Path]) -> list[Path]:
    """Less the files that Spark's streaming never committed. Other such tables are refused."""
    folders = {file: file.parent.resolve() for file in files}
    names_under: dict[Path, set[str]] = {}
    for folder in sorted({each for own in {*folders.values()} for each in (own, *own.parents)}):
        if kind := _format_with_a_log(folder):
            raise InputError(
                f"{folder} belongs to {kind} table, whose log says which of its files count: "
                "export the table to Parquet with a tool that reads that log"
            )
        if (folder / _SPARK_LOG).is_dir():
            names_under[folder] = _committed_by_spark(folder / _SPARK_LOG)
    return [
        file
        for file, folder in folders.items()
        if all(
            file.name in names for root, names in names_under.items() if folder.is_relative_to(root)
        )
    ]
