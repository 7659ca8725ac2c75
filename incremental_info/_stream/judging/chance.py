"""Whether the predictions tell anything about their labels, or about their features.

The latest rows are cut into a few parts, and a t-test asks whether the parts' mean AMI is above 0.
"""

import math
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from incremental_info._data.types import Array
from incremental_info._stream.samples import Sample

PARTS = 8
# The t-statistic at which a new model is clearly better than chance, and that which it must reach
# by the deadline.
_T_AT_ONCE, _T_BY_DEADLINE = 4.5, 3
# Later, a model is at chance under the first t-statistic, and no longer so above the second.
_T_AT_CHANCE, _T_RECOVERED = 2, 6
# A model at chance has also lost all but this share of its baseline.
_SHARE_OF_BASELINE = 0.1
_FEWEST_AFTER_THINNING = 120
_CLEAR_AMI = 0.1


class Skill(NamedTuple):
    """The mean AMI of some parts of the rows, and its t-statistic against 0."""

    ami: float
    t: float
    # Whether the rows were enough to thin their runs out fully.
    is_independent: bool


def _rows_per_independent_row(codes: Array) -> float:
    """Rows that come in runs tell no more than one in this many would."""
    by_chance = float(((np.bincount(codes) / len(codes)) ** 2).sum())
    repeats = (float(np.mean(codes[1:] == codes[:-1])) - by_chance) / max(1e-9, 1 - by_chance)
    return (1 + repeats) / max(1e-9, 1 - repeats)


def skill_of(rows: Sample) -> Skill:
    """Runs of like rows raise the AMI of a random model, so they are thinned out first."""
    rows = rows.in_order()
    wanted, most = round(_rows_per_independent_row(rows.kinds)), len(rows) // _FEWEST_AFTER_THINNING
    rows = rows.take(slice(None, None, max(1, min(wanted, most))))
    amis = rows.scores_of_parts(np.arange(len(rows)) * PARTS // len(rows))
    error = max(1e-9, float(amis.std(ddof=1)) / math.sqrt(PARTS))
    return Skill(float(amis.mean()), float(amis.mean()) / error, wanted <= most)


class ChanceTest(Struct):
    """The latest decision, with hysteresis so that it does not flap."""

    # None until the first decision.
    is_at_chance: bool | None = None
    # The number of samples at which the next test is due.
    due: int = 600

    def decide(self, skill: Skill, baseline: float, *, is_overdue: bool) -> None:
        if self.is_at_chance is None:
            if (skill.t > _T_AT_ONCE and skill.is_independent) or is_overdue:
                # In long runs the parts differ too much for the test, and only the AMI can tell.
                is_clear = not skill.is_independent and skill.ami > _CLEAR_AMI
                self.is_at_chance = not (skill.t > _T_BY_DEADLINE or is_clear)
        elif self.is_at_chance:
            self.is_at_chance = not skill.t > _T_RECOVERED
        else:
            self.is_at_chance = skill.t < _T_AT_CHANCE and skill.ami < _SHARE_OF_BASELINE * baseline
