"""What was worse in some rows than in the baseline: which class or cluster, and in which group.

A kind is a class or, without labels, a cluster; and an outcome is a cluster or a feature's value.
Rows are worse if their pointwise mutual information (PMI) is lower in two ways. In the baseline's
table, that shows that they have moved. In their own table, it shows that the move is no gain.
"""

from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from incremental_info._data.columns import Column, joined, relabelled
from incremental_info._data.numbers import steady
from incremental_info._data.types import Array, Floats
from incremental_info._keyed.cube import Cube
from incremental_info._measures.fit import fits, paired, sum_of_own
from incremental_info._reports.text import percent, plain_key, printable
from incremental_info._stream.matching import carried_on
from incremental_info._stream.settings import Settings

# Rows are worse if there are this many, and their PMI is lower by this many standard errors.
_FEWEST_ROWS, _ERRORS = 10, 4.5
# In nats a row: with labels, and by features.
_LEAST_LOSS = {False: 0.05, True: 0.01}
# A group's baseline counts are smoothed with this many rows of its kind, and those with one of any.
_ROWS_OF_THE_KIND = 20
# A loss is shared by all if the parts that show it have this share of the rows, or if the other
# parts lose this share as much.
_MOST_ROWS, _SHARE_OF_THE_LOSS = 0.8, 1 / 3
# The lowest PMI of a row in its own table, so that a few stray rows decide nothing.
_LOWEST_OWN_PMI = -5
# In nats a row. A retrain may cost a class this much, which is about a merge and a split together.
_LOSS_BEYOND_A_TRADE = 2
# Enough for a baseline of 20,000 rows with a retrain every 200. The rest keep their numbers.
_MOST_VERSIONS_MATCHED = 100
_MOST_CAUSES = 50

# Gives the words for a cluster. There is none where the clusters have new numbers.
Namer = Callable[[Hashable], str]


def in_one_numbering(
    now: Cube, baseline: Cube, main: Hashable, *, by_features: bool
) -> tuple[Cube, Cube, bool]:
    """That of the baseline's `main` version. Also gives whether the later rows were renumbered."""
    if len({*now.versions.counts(), *baseline.versions.counts()}) < 2:
        return now, baseline, False
    reference, cubes, has_moved = baseline.by_version()[main], [], []
    for cube in (now, baseline):
        versions = sorted(
            cube.by_version().items(), key=lambda x: (-x[1].weights.sum(), repr(x[0]))
        )
        names: dict[Hashable, Hashable] = {}
        for version, own in versions[:_MOST_VERSIONS_MATCHED]:
            same = {} if version == main else carried_on(reference, own, by_features=by_features)
            moved = {new: old for new, old in same.items() if new != old}
            # A cluster without a match must not pass for the one that had its number.
            names |= {(version, old): (version, old) for old in moved.values()}
            names |= {(version, new): old for new, old in moved.items()}
        codes, labels = joined([cube.versions, cube.pred])
        cubes.append(cube._replace(pred=relabelled(codes, [names.get(x, x[1]) for x in labels])))
        has_moved.append(bool(names))
    return cubes[0], cubes[1], has_moved[0]


def _own_pmi(cube: Cube, *, by_features: bool) -> Floats:
    """With labels, a cell's share of its class counts as much as its share of its cluster."""
    true, pred = (paired(cube.versions.codes, each.codes) for each in (cube.true, cube.pred))
    cell, of_true, of_pred = (sum_of_own(x, cube.weights) for x in (paired(true, pred), true, pred))
    factor = sum_of_own(cube.versions.codes, cube.weights) if by_features else cell
    return np.log(cell * factor / (of_true * of_pred)).clip(_LOWEST_OWN_PMI)


class _Parts(NamedTuple):
    """Sums for each group and kind of the rows that are judged."""

    groups: Column
    kinds: Column
    rows: Floats
    # The shortfall of PMI in the baseline's table, its variance, and the nats lost by the move.
    shortfall: Floats
    variance: Floats
    loss: Floats
    # The shortfall in their own table, and the PMI that they would have had in the baseline's.
    own_shortfall: Floats
    expected: Floats

    def has_moved(self, owners: Array, least: float) -> Array:
        """For each part, whether all those with its owner have together."""
        rows, shortfall, variance, loss = (sum_of_own(owners, each) for each in self[2:6])
        is_clear = (shortfall > _ERRORS * np.sqrt(variance)) & (rows >= _FEWEST_ROWS)
        return np.asarray(is_clear & (np.minimum(loss, shortfall) > least * rows))

    def is_worse(self, owners: Array, least: float, least_own: float = 0) -> Array:
        is_no_gain = sum_of_own(owners, self.own_shortfall - max(least, least_own) * self.rows) > 0
        return np.asarray(self.has_moved(owners, least) & is_no_gain)

    def is_shared(self, owners: Array, shown: Array) -> Array:
        """For each part, whether its owner's loss is not just that of the parts `shown`."""
        rows, shortfall = (sum_of_own(owners, each) for each in (self.rows, self.shortfall))
        other_rows, others = (sum_of_own(owners, x * ~shown) for x in (self.rows, self.shortfall))
        is_alike = others * rows >= _SHARE_OF_THE_LOSS * shortfall * other_rows
        return np.asarray(is_alike | (other_rows <= (1 - _MOST_ROWS) * rows))


def _parts(now: Cube, baseline: Cube, *, by_features: bool) -> _Parts:
    both = Cube.chained([now, baseline])
    kinds, outcomes = (both.pred, both.true) if by_features else (both.true, both.pred)
    parts = paired(both.groups.codes, kinds.codes)
    cells, is_now = paired(parts, outcomes.codes), np.arange(len(parts)) < len(now.weights)
    new, old = both.weights * is_now, both.weights * ~is_now

    def fits_to(weights: Floats, tables: Array) -> Floats:
        own_row = weights.clip(max=weights[weights > 0].min() if by_features else 1)
        return fits(kinds.codes, outcomes.codes, tables, weights, own_row)

    fit = fits_to(old, pooled := np.zeros(len(old), int))
    if by_features and (is_unseen := sum_of_own(outcomes.codes, old) == 0).any():
        # The baseline cannot say which cluster suits a value that it lacks, such as a new product.
        # The judged rows say it instead: all of them, or the row's own group if another has failed.
        own_fit = np.maximum(fits_to(new, pooled), fits_to(new, both.groups.codes))
        fit = np.where(is_unseen, own_fit, fit)
    in_kind, in_part, judged = (
        sum_of_own(*x) for x in ((kinds.codes, old), (parts, old), (parts, new))
    )
    known = in_part + _ROWS_OF_THE_KIND

    def in_baseline(values: Floats) -> Floats:
        of_kind = sum_of_own(kinds.codes, old * values) / in_kind.clip(1e-9)
        return (sum_of_own(parts, old * values) + _ROWS_OF_THE_KIND * of_kind) / known  # type: ignore[no-any-return]

    anywhere = (sum_of_own(outcomes.codes, old) + 1e-3) / old.sum()
    of_kind = (sum_of_own(paired(kinds.codes, outcomes.codes), old) + anywhere) / (in_kind + 1)
    expected = judged * (sum_of_own(cells, old) + _ROWS_OF_THE_KIND * of_kind) / known
    in_cell, shortfall = sum_of_own(cells, new).clip(1e-300), in_baseline(fit) - fit
    features = len({name for name, _ in now.true.counts()}) if by_features else 1  # type: ignore[misc, has-type]
    by_chance = (1 + judged / known) / 2 / features
    loss = new * (np.log(in_cell / expected.clip(1e-300)) - by_chance / in_cell)
    mean = sum_of_own(parts, new * shortfall) / judged.clip(1e-300)
    spread = np.maximum(
        sum_of_own(parts, new * (shortfall - mean) ** 2) / judged.clip(1e-300),
        in_baseline(shortfall**2),
    )
    variance = new * spread * (1 + judged / np.minimum(known, in_kind + 1))
    own = np.concatenate([_own_pmi(each, by_features=by_features) for each in (now, baseline)])
    # A class that is new has no baseline to be held to.
    used = np.flatnonzero(is_now & (in_kind > 0))
    _, firsts, codes = np.unique(parts[used], return_index=True, return_inverse=True)
    terms = (
        new,
        new * shortfall,
        variance,
        loss,
        new * (in_baseline(own) - own),
        new * in_baseline(fit),
    )
    sums = (np.bincount(codes, each[used]) for each in terms)
    return _Parts(both.groups.take(used[firsts]), kinds.take(used[firsts]), *sums)  # type: ignore[arg-type]


def _owners(parts: _Parts, least: float, *, may_trade: bool) -> Iterator[tuple[Array, bool, bool]]:
    """The places of each cause's parts, and whether it names a group and a kind."""
    groups, kinds, everyone = parts.groups.codes, parts.kinds.codes, np.zeros(len(parts.rows), int)
    single = np.arange(len(groups))
    alone, of_kind, of_group, of_all = (
        parts.is_worse(x, least) for x in (single, kinds, groups, everyone)
    )
    is_group = of_group & parts.is_shared(groups, alone) & (len(np.unique(groups)) > 1)
    is_kind = of_kind & parts.is_shared(kinds, alone | is_group)
    is_everywhere = all(parts.is_shared(everyone, x).all() for x in (is_kind | is_group, of_kind))
    if of_all.all() and is_everywhere and len(single) > 1:
        yield from [(single, False, False)] * (not may_trade)
        return
    # A kind whose rows are nearly all in a broken group is no cause of its own.
    is_kind &= np.isin(kinds, kinds[parts.is_worse(paired(kinds, is_group), least) & ~is_group])
    is_left = ~is_kind
    is_blamed = is_kind & parts.is_worse(kinds, least, _LOSS_BEYOND_A_TRADE * may_trade)
    for code in np.unique(kinds[is_blamed]).tolist():
        yield np.flatnonzero(kinds == code), False, True
    is_group &= parts.is_worse(paired(groups, is_left), least) & is_left
    for code in np.unique(groups[is_group]).tolist():
        places = np.flatnonzero((groups == code) & is_left)
        yield places, True, len(places) == 1
    for place in np.flatnonzero(alone & is_left & ~is_group & (len(np.unique(groups)) > 1)):
        yield single[place : place + 1], True, True


def _where_rows_went(now: Cube, baseline: Cube, name_of: Namer | None) -> str:
    """Both cubes hold the cause's rows only."""
    both = Cube.chained([now, baseline])
    is_now, cells = np.arange(len(both.weights)) < len(now.weights), joined([both.true, both.pred])
    new, old = (np.bincount(cells.codes, both.weights * side) for side in (is_now, ~is_now))
    by_size = sorted(
        range(len(old)), key=lambda x: (round(float(old[x]), 6), repr(cells.labels[x]))
    )
    homes = list({cells.labels[code][0]: code for code in by_size}.values())
    share, usual = new[homes].sum() / new.sum(), old[homes].sum() / old.sum()
    if share >= usual:
        return "the rows go to other clusters than they did"
    name_of = name_of if len(homes) == 1 else None
    home = f" {name_of(cells.labels[homes[0]][1])}" if name_of else ""
    text = (
        f"{percent(share)} of the rows reach their usual cluster{home}, down from {percent(usual)}"
    )
    if name_of and 2 * new.max() > new.sum() and new.argmax() != homes[0]:
        text += f", and most now go to cluster {name_of(cells.labels[int(new.argmax())][1])}"
    return text


def causes_of(
    now: Cube,
    baseline: Cube,
    settings: Settings,
    weight: float,
    name_of: Namer | None,
    *,
    may_trade: bool,
) -> list[dict[str, Any]]:
    """Worst first. The cubes are in one numbering, and count rows that have this mean `weight`.

    Any retrain suits some classes better and others worse. If the model `may_trade` them,
    only a class that has fallen apart is blamed.
    """
    by_features, causes = not settings.labelled, list[dict[str, Any]]()
    parts, least = _parts(now, baseline, by_features=by_features), _LEAST_LOSS[by_features]
    if not len(parts.rows):
        return []
    found = _owners(parts, least, may_trade=may_trade)
    for places, has_group, has_kind in sorted(found, key=lambda x: -parts.loss[x[0]].sum())[
        :_MOST_CAUSES
    ]:
        groups, kinds = (set(each.take(places).listed()) for each in (parts.groups, parts.kinds))
        group, kind, noun = min(groups, key=repr), min(kinds, key=repr), "class"
        if by_features:
            lost = parts.shortfall[places].sum() / max(1e-9, parts.expected[places].sum())
            noun = "cluster"
            figures = f"the rows are {percent(min(1, lost))} less like those of the baseline"
        else:
            is_kind, is_group = kinds.__contains__, groups.__contains__
            own = now.where(now.true.matches(is_kind) & now.groups.matches(is_group))
            before = baseline.where(baseline.true.matches(is_kind))
            figures = _where_rows_went(own, before, name_of)
        name = name_of(kind) if name_of and by_features else printable(kind)
        subject = f"{noun} {name}" if has_kind else f"every {noun}"
        subject += f" in {settings.name_of_group(group)}" * has_group
        causes.append(
            {
                "group": plain_key(group) if has_group else None,
                "label": plain_key(kind) if has_kind else None,
                "weight": steady(weight * parts.rows[places].sum()),
                "loss": round(float(parts.loss[places].sum()), 4),
                "text": f"{subject}, where {figures}",
                "figures": figures,
            }
        )
    return sorted(causes, key=lambda cause: (-cause["loss"], cause["text"]))
