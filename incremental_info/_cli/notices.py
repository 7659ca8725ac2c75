"""What a user would want to know about their labels before trusting a score."""

import re
from collections.abc import Hashable, Iterable, Mapping

from incremental_info._cli.output import notice
from incremental_info._groups import Grouped
from incremental_info._profiling.survey import FEW_VALUES, binned_integers_notice
from incremental_info._reading.blocks import listed, shown
from incremental_info._reports.scoreboard import MUCH_BY_CHANCE, flattered_groups
from incremental_info._reports.text import printable
from incremental_info._tables import Contingency

HOLDS_LISTS = "it holds lists"


def notice_text_among_numbers(column: str, texts: Iterable[Hashable]) -> None:
    notice(f"column {shown(column)} holds numbers, but {listed(map(str, texts), 3)} count as text")


def notice_numbers_with_units(column: str, texts: Iterable[Hashable]) -> None:
    amounts = [x for x in map(str, texts) if re.fullmatch(r"\D{0,4}\d[\d,]*[.,]\d+\D{0,4}", x)]
    if len(amounts) > FEW_VALUES:
        notice(
            f"column {shown(column)} counts as labels, since it holds text such as "
            f"{shown(amounts[0])}; write plain numbers if they should be binned"
        )


def notice_left_out(reasons: Mapping[str, str], option: str | None = None) -> None:
    """One line for each reason. `option` is where naming a column would keep it."""
    for reason in dict.fromkeys(reasons.values()):
        names = [name for name, own in reasons.items() if own == reason]
        which = (
            f"column {shown(names[0])}, as"
            if len(names) == 1
            else f"{listed(names, 100)}; for each,"
        )
        notice(
            f"left out {which} {reason}" + (f"; name it in {option} to keep it" if option else "")
        )


def notice_binned_integers(names: list[str]) -> None:
    if names:
        notice(binned_integers_notice(listed(names, 100), "name them in --as-labels"))


def notice_flattered_groups(groups: Grouped) -> None:
    """Chance raises a small group's NMI, so much that a broken one can outscore the rest."""
    if flattered := [printable(key) for key in flattered_groups(groups)]:
        notice(
            f"chance alone gives much of the NMI of {listed(flattered, 5)}, which have few rows "
            "for their labels; --measures ami ranks the groups without that"
        )


def notice_chance(table: Contingency) -> None:
    """Say so if there are so many labels that unrelated ones would get a high NMI."""
    classes, clusters = table._shape()
    if min(classes, clusters) < 2 or not table.total:
        return
    entropies = table.scores(["entropy_true", "entropy_pred"]).values()
    if table._is_whole():
        by_chance = table.score("expected_mutual_info")
    else:
        by_chance = min((classes - 1) * (clusters - 1) / (2 * table.total), *entropies)
    if by_chance > MUCH_BY_CHANCE * sum(entropies) / 2:
        notice(
            f"with {classes:,} classes and {clusters:,} clusters in a total of {table.total:,.0f}, "
            f"chance alone gives an NMI near {2 * by_chance / sum(entropies):.2f}; "
            "AMI (--measures ami) corrects for that"
        )
