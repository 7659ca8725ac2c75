"""`score --text`: a bounded sample of the texts, and each cluster's words and examples in it."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from incremental_info._data.columns import as_column, places_by_label
from incremental_info._data.types import Array
from incremental_info._windows import Sliding, Window

_MOST_TEXTS = 20_000
# This many of the latest rows stand for a window that fades or goes by time.
_LATEST_TEXTS = 3000


class TextSample:
    """From all over the input or, with a window, its latest rows."""

    def __init__(self, window: Window) -> None:
        self._random = np.random.default_rng(0) if window is None else None
        self._most = _MOST_TEXTS if window is None else _LATEST_TEXTS
        if isinstance(window, Sliding) and isinstance(window.size, int):
            self._most = min(_MOST_TEXTS, window.size)
        self._rows: list[tuple[Hashable, Hashable, str]] = []
        # The rows with the highest priorities are kept.
        self._priorities: Array = np.zeros(0)

    def add(
        self, groups: Sequence[Hashable], clusters: Sequence[Hashable], texts: Sequence[Any]
    ) -> None:
        from incremental_info._profiling.words import as_text

        rows = [*self._rows, *zip(groups, clusters, map(as_text, texts), strict=True)]
        if self._random is None:
            self._rows = rows[-self._most :]
            return
        priorities = np.append(self._priorities, self._random.random(len(texts)))
        kept = np.sort(np.argsort(priorities)[-self._most :])
        self._rows, self._priorities = [rows[at] for at in kept.tolist()], priorities[kept]

    def summaries(self) -> dict[Hashable, dict[str, Any]]:
        """For each group, by cluster."""
        # These load SciPy, which a plain `score` does without.
        from incremental_info._profiling.describing import largest_by_name
        from incremental_info._profiling.words import summaries_of

        found = {}
        for group, places in places_by_label(as_column([row[0] for row in self._rows])).items():
            rows = [self._rows[at] for at in places.tolist()]
            clusters = as_column([cluster for _, cluster, _ in rows])
            own = summaries_of([text for *_, text in rows], clusters)
            found[group] = {name: own[x] for name, x in largest_by_name(clusters.counts()).items()}
        return found
