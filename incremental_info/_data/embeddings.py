"""Refuses an embedding that cannot be read right, where a table's row would just have gaps."""

from collections.abc import Hashable

import numpy as np

from incremental_info._data.columns import Column, places_by_label
from incremental_info._data.types import Array
from incremental_info._data.vectors import Vectors

# The fewest numbers that make an embedding.
SHORTEST_EMBEDDING = 8
# A shorter vector may well be a table's row, in which NaN is a missing value.
LONG_EMBEDDING = 32
_ROWS_LOOKED_AT = 64


def _width_if_embedding(vectors: Vectors) -> int | None:
    """An embedding's numbers are nearly all fractions, unlike counts, flags and grades."""
    lengths = vectors.lengths
    width = int(np.bincount(lengths[lengths > 0]).argmax()) if lengths.any() else 0
    if vectors.keys or width < SHORTEST_EMBEDDING:
        return None
    rows = vectors.take(np.flatnonzero(lengths == width)[:_ROWS_LOOKED_AT]).values.reshape(
        -1, width
    )
    is_like_one = (rows != np.rint(rows)).mean(1) > 0.9
    return width if is_like_one.any() else None


class EmbeddingCheck:
    """Remembers how long each embedding is. A new version of the model may have another length."""

    def __init__(self, *, has_versions: bool) -> None:
        self._has_versions = has_versions
        self.widths: dict[str, int] = {}

    def _problems(self, name: str, vectors: Vectors, width: int) -> dict[int, str]:
        lengths, (places, matrix) = vectors.lengths, vectors.matrix(width)
        gaps = (~np.isfinite(matrix)).sum(1)
        is_broken = gaps >= (1 if width >= LONG_EMBEDDING else width)
        found = dict.fromkeys(places[is_broken].tolist(), "holds NaN or infinity")
        found |= dict.fromkeys(places[~matrix.any(1)].tolist(), "is all zeros")
        found = {row: f"{text}: give None where there is no vector" for row, text in found.items()}
        for row in np.flatnonzero((lengths != width) & (lengths > 0)).tolist():
            found[row] = (
                f"has {lengths[row]:,} numbers, where the others have {width:,}: "
                "if the embedding model has changed, log the model's version"
            )
        return {row: f"the vector in {name!r} {found[row]}" for row in sorted(found)}

    def problems(self, name: str, vectors: Vectors, versions: Column | None) -> dict[int, str]:
        """For each row that has one."""
        parts: dict[Hashable, np.ndarray] = {None: np.arange(len(vectors.lengths))}
        found, known = dict[int, str](), self.widths.get(name)
        for places in (places_by_label(versions) if versions else parts).values():
            own = vectors if len(places) == len(vectors.lengths) else vectors.take(places)
            width = (
                (_width_if_embedding(own) or known) if self._has_versions or not known else known
            )
            if width:
                found |= {int(places[x]): y for x, y in self._problems(name, own, width).items()}
                known = width
        if known and len(found) < len(vectors.lengths):
            self.widths[name] = known
        return found

    def is_surely_fine(self, name: str, vector: Array) -> bool:
        """A quick look at one row."""
        return len(vector) == self.widths.get(name) and 0 < float(vector @ vector) < np.inf

    def check(self, name: str, vectors: Vectors, versions: Column | None = None) -> None:
        widths = dict(self.widths)
        for row, problem in self.problems(name, vectors, versions).items():
            self.widths = widths
            raise ValueError(f"in row {row}, {problem}" if len(vectors.lengths) > 1 else problem)
