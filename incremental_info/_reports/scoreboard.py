"""Scores for people and dashboards, to whom a dead stream must not look perfect."""

from collections.abc import Iterable, Mapping

from incremental_info._measures import PAIR_MEASURES, find_measures, make_readers
from incremental_info._tables import Contingency
from incremental_info._windows import Fading, Window


class Scoreboard:
    """Reads the named measures or, without names, whichever the counts allow at the time."""

    def __init__(
        self,
        measures: Iterable[str] | None,
        options: Mapping[str, object],
        window: Window,
        *,
        lenient: bool = False,
    ) -> None:
        """If `lenient`, a named measure that the counts do not allow is None, not refused."""
        chosen = find_measures(PAIR_MEASURES, PAIR_MEASURES if measures is None else measures)
        whole = [measure.name for measure in chosen if measure.needs_whole]
        if isinstance(window, Fading):
            if whole and measures is not None:
                raise ValueError(
                    f"{whole[0]} needs whole counts, and fading ones are fractional: "
                    "use a sliding window, or a measure such as nmi"
                )
            chosen = [measure for measure in chosen if not measure.needs_whole]
        self._all = make_readers(chosen, options)
        strict = bool(measures) and not lenient
        self._fractional = {n: r for n, r in self._all.items() if strict or n not in whole}
        self._blanks = dict.fromkeys(self._all if measures else [])
        self.names = list(self._all)

    def read(self, table: Contingency) -> Mapping[str, float | None]:
        """None for every measure of an empty table."""
        with table._guard:
            if not table.total:
                return dict.fromkeys(self._all)
            readers = self._all if table._is_whole() else self._fractional
            return self._blanks | table._read_each(readers)
