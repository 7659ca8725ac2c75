"""The latest texts, and the words and examples that they give each cluster."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct, field

from incremental_info._data.columns import as_column
from incremental_info._profiling.describing import largest_by_name
from incremental_info._profiling.words import summaries_of
from incremental_info._stream.batch import Batch
from incremental_info._stream.findings import Finding, NumberingFinding
from incremental_info._stream.parts.part import Part
from incremental_info._stream.settings import Settings

_MOST_TEXTS = 3000


class TextState(Struct):
    """The latest texts, with their clusters."""

    # Each one's row, version, cluster and text.
    latest: list[tuple[int, Any, Any, str]] = field(default_factory=list)
    # The rows before this one have another numbering.
    numbered_from: int = 0


class Texts(Part[TextState]):
    """Keeps a bounded number of texts, from which clusters are described."""

    name = "texts"

    def _start(self) -> None:
        self.state = TextState()

    def _adopt(self, saved: TextState, then: Settings) -> None:
        if then.text == self.settings.text:
            self.state = saved

    def add(self, batch: Batch) -> Iterable[Finding]:
        state, last = self.state, slice(-_MOST_TEXTS, None)
        rows = batch.predicted.take(last)
        versions = rows.versions.listed() if rows.versions else [None] * len(rows.predicted_at)
        new = zip(
            rows.stamps.rows.tolist(), versions, rows.pred.listed(), batch.texts[last], strict=True
        )
        state.latest = [*state.latest, *new][last]
        for each in batch.found:
            if isinstance(each, NumberingFinding) and each.renumbered:
                state.numbered_from = max(state.numbered_from, each.began)
        return ()

    def summaries(self) -> dict[str, Any]:
        """Of the latest version's largest clusters."""
        latest, start = self.state.latest, self.state.numbered_from
        own = [x for x in latest if x[0] >= start and x[1] == latest[-1][1]]
        clusters = as_column([cluster for _, _, cluster, _ in own])
        found = summaries_of([text for *_, text in own], clusters) if own else {}
        return {name: found[x] for name, x in largest_by_name(clusters.counts()).items()}
