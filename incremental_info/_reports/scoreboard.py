"""Scores for people and dashboards, to whom a dead stream must not look perfect."""

import math
from collections.abc import Hashable, Iterable, Mapping

from incremental_info._core.tables.groups import Groups
from incremental_info._core.tables.readers import OrNan, Total
from incremental_info._core.tables.table import Table
from incremental_info._measures.registry import PAIR_MEASURES, find_measures, make_readers
from incremental_info._windows import Fading, Window

MUCH_BY_CHANCE = 0.2


def flattered_groups(groups: Groups) -> list[Hashable]:
    """Those that owe much of their NMI to chance, where their counts can tell."""
    readers = make_readers(find_measures(PAIR_MEASURES, ["nmi", "ami"]), {}).values()
    keys, (nmi, ami) = groups._read([OrNan(reader) for reader in readers], 0)
    return [key for key, gap in zip(keys, nmi - ami, strict=True) if gap > MUCH_BY_CHANCE]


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
        chosen = find_measures(PAIR_MEASURES, measures)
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
        self.names, self.is_default = list(self._all), not measures
        judging = (measure for measure in chosen if measure.bigger_is_better is not None)
        # The measure that sums it up, and by which groups are ranked.
        self.headline = next(judging if measures else iter(()), PAIR_MEASURES["nmi"])

    def badness(self, scores: Mapping[str, float | None]) -> float:
        """Sorts the worst first, and those without a score last."""
        value = scores.get(self.headline.name, next(iter(scores.values()), None))
        return math.inf if value is None else value if self.headline.bigger_is_better else -value

    def read(self, table: Table) -> Mapping[str, float | None]:
        """None for every measure of an empty table."""
        with table._guard:
            if not table.total:
                return dict.fromkeys(self._all)
            readers = self._all if table._is_whole() else self._fractional
            return self._blanks | table._read_each(readers)

    def read_groups(self, groups: Groups) -> list[tuple[Hashable, float, dict[str, float | None]]]:
        """Each group's key, total and scores, as `read` would give them; worst first."""
        readers = [x if name in self._fractional else OrNan(x) for name, x in self._all.items()]
        keys, (totals, *columns) = groups._read([Total(), *readers], 0)
        found = []
        for key, total, *values in zip(
            keys, totals.tolist(), *(x.tolist() for x in columns), strict=True
        ):
            scores = {name: x for name, x in zip(self._all, values, strict=True) if x == x}
            found.append((key, total, self._blanks | scores))
        return sorted(found, key=lambda group: self.badness(group[2]))
