"""How often `drift` says "more than chance": where nothing changed, and where something did."""

from collections import Counter

import numpy as np

from incremental_info._data.mixed_column import MixedColumn
from incremental_info._profiling.chance import p_value
from incremental_info._profiling.comparing import side_by_side
from incremental_info._profiling.profile import Profile
from incremental_info._profiling.small_samples import FEW_ROWS, cells_on_shared_bins
from incremental_info._profiling.survey import BINS, Survey

LEVEL = 0.01


def labels_differ(now, before):
    return p_value(side_by_side(Counter(now.tolist()), Counter(before.tolist())), LEVEL) < LEVEL


def numbers_differ(now, before):
    columns, surveys = [MixedColumn.of(now), MixedColumn.of(before)], (Survey("x"), Survey("x"))
    for survey, column in zip(surveys, columns, strict=True):
        survey.see(column)
    binner = surveys[1].column_type(BINS).binner
    profiles = Profile(binner), Profile(binner)
    for profile, column in zip(profiles, columns, strict=True):
        profile.add(binner.column(column))
    if len(before) < FEW_ROWS:
        return p_value(cells_on_shared_bins(profiles, surveys, BINS), LEVEL) < LEVEL
    return p_value(side_by_side(*(each.counts for each in profiles)), LEVEL) < LEVEL


def two_labels(random, rows, changed):
    return random.random(rows) < (0.85 if changed else 0.15)


def rare_labels(random, rows, changed, size):
    """Eight rows of the smaller sample for each label; a change replaces them all."""
    count = max(2, size // 8)
    return random.integers(count, size=rows) + count * changed


def zipf(random, rows, changed):
    """A change makes the fourth label the commonest."""
    labels = random.zipf(1.5, rows)
    return np.where(changed & (labels <= 2), 4, labels)


def normal(random, rows, changed):
    return random.normal(2 * changed, size=rows)


def kinds(size):
    return {
        "Two labels, 15% to 85%": (labels_differ, two_labels),
        "8 rows a label, all replaced": (labels_differ, lambda *x: rare_labels(*x, size)),
        "Zipf, its head moved": (labels_differ, zipf),
        "Normal, shifted by 2": (numbers_differ, normal),
    }


def share_of_yes(differ, draw, sizes, changed, trials):
    random = np.random.default_rng(0)
    samples = (
        (draw(random, sizes[0], changed), draw(random, sizes[1], False)) for _ in range(trials)
    )
    return np.mean([differ(*pair) for pair in samples])
