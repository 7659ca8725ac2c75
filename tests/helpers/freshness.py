"""Tests and benchmarks of an out-of-date build would be about other code."""

import importlib
import re
from pathlib import Path

import incremental_info._core

CORE = Path(incremental_info._core.__file__).parent


def _headers(path, found):
    for dots, name in re.findall(r"^from (\.+)([\w.]+) cimport", path.read_text(), re.MULTILINE):
        header = path.parents[len(dots) - 1] / f"{name.replace('.', '/')}.pxd"
        if header not in found:
            found.add(header)
            _headers(header, found)
    return found


def stale_modules():
    stale = []
    for source in sorted(CORE.glob("*/*.pyx")):
        name = f"incremental_info._core.{source.parent.name}.{source.stem}"
        built = Path(importlib.import_module(name).__file__)
        inputs = {*source.parent.glob(f"{source.stem}.p[xy][dx]"), *_headers(source, set())}
        # Copying a build into place rounds its time down to the second.
        if any(int(path.stat().st_mtime) > built.stat().st_mtime for path in inputs):
            stale.append(source.name)
    return stale
