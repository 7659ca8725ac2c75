"""A one-sided CUSUM chart of block scores against their baseline.

E. S. Page, "Continuous inspection schemes", Biometrika 41 (1954). Each block adds its shortfall
beyond an allowance to a sum that never goes below 0, and a large sum is a signal. After a drop,
two other charts take over: one for a further drop, and one for the recovery.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct, field

from incremental_info._core.detectors.cusum import first_signal, learn_baseline
from incremental_info._data.types import Floats

# A threshold is at least this many standard deviations of a block's score.
_LEAST_DEVIATIONS = 3
# It also leaves noise about one false signal in exp(this) blocks (Siegmund's approximation).
_LOG_RUN_LENGTH = 10
# A further drop takes this share of the level of the last one, and of the baseline at least.
_FURTHER_SHARE_OF_LEVEL, _FURTHER_SHARE_OF_BASELINE = 0.25, 0.15
# A recovery comes within this part of the first allowance, for about this many blocks. So a fault
# that comes and goes stays one incident.
_RECOVERY_ALLOWANCE, _RECOVERY_BLOCKS = 0.6, 6

Signal = Literal["drop", "further drop", "recovery"]


class Allowance(NamedTuple):
    """A shortfall of this share is tolerated. One twice as large is found in so many blocks."""

    share: float
    blocks: float


class Baselines(NamedTuple):
    """What was known before each of some blocks. Until there are enough, the first two are -inf."""

    # The best score that has been sustained, with and without a correction for selection bias.
    corrected: Floats
    means: Floats
    # The standard deviation of a block's score.
    noise: Floats

    def take(self, places: np.ndarray | slice) -> "Baselines":
        return Baselines(self.corrected[places], self.means[places], self.noise[places])


class Baseline(Struct):
    """It rises while a model learns, and neither follows a decay nor learns from a short burst."""

    state: np.ndarray = field(default_factory=lambda: np.array([0, -np.inf, 0, 0, 0]))

    def learn(self, scores: Floats, first: int, new_scales: Sequence[int] = ()) -> Baselines:
        """For the blocks from `first` on. The earlier ones are those that it has already had.

        In the blocks of `new_scales` the score gained a term, so no mean reaches back over them.
        """
        found = []
        for block in sorted({each for each in new_scales if first <= each < len(scores)}):
            found.append(learn_baseline(scores[: block + 1], first, self.state))
            first = block + 1
            if self.state[1] > -np.inf:
                self.state[4] = 0
        return Baselines(*np.hstack([*found, learn_baseline(scores, first, self.state)]))

    def restart(self, blocks_kept: int) -> None:
        """Learn it again, from this many of the latest blocks on."""
        self.state[1], self.state[4] = -np.inf, min(self.state[4], blocks_kept)


class Sensitivity(NamedTuple):
    """How large a drop a chart looks for."""

    # One chart runs for each, and the first is that for a sharp drop.
    allowances: tuple[Allowance, ...]
    # No allowance is smaller than this, in the unit of the scores.
    least: float
    # Whether shares are of what the baseline lacks of 1, as for the share of rows that are fine.
    is_of_the_rest: bool = False


class Chart(Struct):
    """The sums of the charts that are running."""

    sums: np.ndarray = field(default_factory=lambda: np.zeros((2, 2)))
    # While the score is down: the level to which it last dropped.
    level: float | None = None

    def restart(self, level: float | None) -> None:
        self.sums, self.level = np.zeros((2, 2)), level

    def next_signal(
        self, scores: Floats, baselines: Baselines, sensitivity: Sensitivity
    ) -> tuple[int, Signal | None]:
        """Take blocks up to the first signal, and give how many that was.

        After a signal the caller must `restart` the chart.
        """
        baseline, noise, level = baselines.corrected, baselines.noise, self.level
        scale = 1 - baseline if sensitivity.is_of_the_rest else baseline
        shares, blocks = np.array(sensitivity.allowances).T[..., None]
        allowances = np.maximum(shares * scale, sensitivity.least)
        if level is None:
            steps, least_thresholds = baseline - allowances - scores, blocks * allowances
        else:
            further = np.maximum(
                _FURTHER_SHARE_OF_LEVEL * level, _FURTHER_SHARE_OF_BASELINE * baseline
            ).clip(sensitivity.least)
            near = _RECOVERY_ALLOWANCE * allowances[0]
            line = baseline - np.minimum(near, (baseline - level) / 2)
            steps = np.array([level - further - scores, scores - line])
            least_thresholds = np.array([blocks[0] * further, _RECOVERY_BLOCKS * near])
            allowances = np.array([further, (line - level).clip(allowances[-1])])
        for_noise = (
            np.maximum(_LEAST_DEVIATIONS, _LOG_RUN_LENGTH * noise / (2 * allowances)) * noise
        )
        thresholds = np.maximum(least_thresholds, for_noise)
        place, chart = first_signal(steps, thresholds, self.sums[: len(steps)])
        if chart < 0:
            return place, None
        return place + 1, "drop" if level is None else "recovery" if chart else "further drop"


# The blocks before a drop are known to be at the baseline, as if there were this many more.
_BLOCKS_AT_BASELINE = 10


def onset(scores: Floats, baseline: float) -> int:
    """The block from which a step down, or a downward slope, fits best by least squares."""
    padded = np.append(np.full(_BLOCKS_AT_BASELINE, baseline), scores)
    losses, lengths = (padded.mean() - padded)[::-1][: len(scores)], np.arange(len(scores)) + 1.0
    sums = lengths * (lengths + 1) / 2
    step = losses.cumsum() / np.sqrt(lengths - lengths**2 / len(padded))
    slope = losses.cumsum().cumsum() / np.sqrt(sums * (2 * lengths + 1) / 3 - sums**2 / len(padded))
    return len(scores) - 1 - int(np.maximum(step, slope).argmax())
