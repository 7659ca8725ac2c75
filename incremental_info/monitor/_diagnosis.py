"""What became of the clusters, from (true, predicted) pairs before and after an alarm."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np

from incremental_info._profiling import chance
from incremental_info._profiling.comparing import side_by_side
from incremental_info._reports.text import printable

Pairs: TypeAlias = Sequence[tuple[Hashable, Hashable]]

_LEAST_CLASS = 10
_MAIN_SHARE = 0.25
_MOST_NAMED = 10


def p_value(a: Any, b: Any) -> float:
    return chance.p_value(side_by_side(a, b), 1e-3)


def _by_class(pairs: Pairs) -> dict[Hashable, Counter[Hashable]]:
    classes: dict[Hashable, Counter[Hashable]] = defaultdict(Counter)
    for true, pred in pairs:
        classes[true][pred] += 1
    return dict(classes)


def _old_names(before: Pairs, after: Pairs) -> dict[Hashable, Hashable]:
    """Each cluster's best match, one to one, among the earlier clusters."""
    from scipy.optimize import linear_sum_assignment

    new, old = (
        {pred: place for place, pred in enumerate(dict.fromkeys(pred for _, pred in pairs))}
        for pairs in (after, before)
    )
    overlap, earlier = np.zeros((len(new), len(old))), _by_class(before)
    for (true, pred), count in Counter(after).items():
        for former, former_count in earlier.get(true, Counter()).items():
            overlap[new[pred], old[former]] += min(count / len(after), former_count / len(before))
    for pred in new.keys() & old.keys():
        overlap[new[pred], old[pred]] += 1e-9  # In a tie, a cluster keeps its name.
    new_names, old_names = list(new), list(old)
    matches = zip(*linear_sum_assignment(overlap, maximize=True), strict=True)
    return {new_names[i]: old_names[j] for i, j in matches}


def _main_clusters(pairs: Pairs) -> dict[Hashable, list[Hashable]]:
    """For each class with enough samples, the clusters that hold a fair share, largest first."""
    return {
        true: [pred for pred, n in counts.most_common() if n >= _MAIN_SHARE * counts.total()]
        for true, counts in _by_class(pairs).items()
        if counts.total() >= _LEAST_CLASS
    }


def diagnose(before: Pairs, after: Pairs) -> dict[str, Any]:
    old_names = _old_names(before, after)
    renamed = {new: old for new, old in old_names.items() if new != old}
    restored = [(true, old_names.get(pred, (pred, "new"))) for true, pred in after]
    earlier = Counter(before)
    if renamed and p_value(Counter(after), earlier) < 1e-3 < p_value(Counter(restored), earlier):
        names = [[printable(old), printable(new)] for new, old in renamed.items()]
        return {"verdict": "renumbered", "renumbered": sorted(names)[:_MOST_NAMED]}

    then, now = _main_clusters(before), _main_clusters(after)
    classes = [true for true in now if now[true] and then.get(true)]
    split = [printable(true) for true in classes if len(now[true]) > len(then[true])]
    together = defaultdict(list)
    for true in classes:
        together[now[true][0]].append(true)
    merged = [
        sorted(map(printable, group))[:_MOST_NAMED]
        for group in together.values()
        if not set.intersection(*(set(then[true]) for true in group))
    ]
    return {
        "verdict": "changed",
        "split": sorted(split)[:_MOST_NAMED],
        "merged": sorted(merged)[:_MOST_NAMED],
    }
