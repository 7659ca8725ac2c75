"""The spans of rows in which something was wrong with the model, and where its baselines began."""

from msgspec import Struct, field

_MOST_KEPT = 500


class IncidentSpan(Struct):
    """The rows at which an incident began, was noticed and ended."""

    began: int
    noticed: int
    # None while it lasts.
    ended: int | None = None
    # That of its incident, if it has one.
    id: int = 0


class Incidents(Struct):
    """The rows that a baseline must leave out."""

    latest: list[IncidentSpan] = field(default_factory=list)
    # Each time that the baseline was set anew: the row at which, and the first row that it took.
    baselines: list[tuple[int, int]] = field(default_factory=list)

    def add(self, span: IncidentSpan) -> None:
        self.latest = [*self.latest, span]
        if len(self.latest) > _MOST_KEPT:
            self.latest.remove(min(self.latest, key=lambda each: each.ended is None))

    def end(self, id: int, row: int) -> None:
        for span in self.latest:
            span.ended = row if span.id == id and span.ended is None else span.ended

    def known_by(self, row: int) -> list[tuple[int, int]]:
        """The first and the last row of each, as they were known then."""
        return [(x.began, min(x.ended or row, row)) for x in self.latest if x.noticed <= row]

    def start_baseline(self, row: int, since: int) -> None:
        self.baselines = [*self.baselines, (row, since)][-_MOST_KEPT:]

    def baseline_since(self, row: int) -> int:
        """The first row of the baseline that was in force at this one."""
        return max((since for noticed, since in self.baselines if noticed <= row), default=0)
