"""Builds the Cython core; everything else is in pyproject.toml."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# Strict floating point: a fused multiply-add would change bits from machine to machine.
# Without errno, square roots go several at a time, with the same bits.
UNIX_FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno"]
FLAGS = ["/fp:precise"] if sys.platform == "win32" else UNIX_FLAGS

extensions = [
    Extension(".".join(path.with_suffix("").parts), [path.as_posix()], extra_compile_args=FLAGS)
    for path in sorted(Path("incremental_info/_core").rglob("*.pyx"))
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/cython",
        compiler_directives={
            "language_level": 3,
            "auto_pickle": False,
            "binding": True,
            "boundscheck": False,
            "cdivision": True,
            "initializedcheck": False,
            "wraparound": False,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
