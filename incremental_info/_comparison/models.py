"""`compare`: which of several models is better on the same rows."""

import warnings
from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, Unpack

import numpy as np

from incremental_info._comparison.renumbering import (
    FeatureCounter,
    Pooling,
    Stretch,
    feature_ami_of,
    pooling_of,
)
from incremental_info._core.tables import bulk
from incremental_info._data.cells import Cells
from incremental_info._data.columns import Column
from incremental_info._data.samples import Samples, is_count
from incremental_info._data.types import Floats, Options, Values
from incremental_info._measures.error_bars import (
    BlockEstimate,
    checked_level,
    clipped,
    could_be_bias,
    estimate_by_blocks,
    is_too_sparse,
    jackknife_of_mean,
)
from incremental_info._measures.registry import SCORES
from incremental_info._state.table_state import add_cells, cells_of
from incremental_info._tables import Contingency

_FEWEST_IN_A_BLOCK = 2
_DIFFERENCE = ("difference", "difference_low", "difference_high", "p_value")
SPARSE = "there are too few rows for so many labels, so the scores are biased"
MAY_MISS = f"{SPARSE}, and their intervals may miss"


class Scored(NamedTuple):
    score: float
    # The score with each block left out in turn.
    without_each: Floats
    # Those of a table of the size that was scored, which show how biased the score may be.
    cells: Cells


class Comparison(ABC):
    """Consecutive blocks of rows, each counted for every model."""

    def __init__(
        self,
        models: Sequence[Hashable],
        measure: str,
        blocks: int,
        level: float,
        options: Mapping[str, object],
        features: FeatureCounter | None = None,
    ) -> None:
        """With `features`, each row's class stands for the values of its features."""
        if not is_count(blocks) or blocks < 2:
            raise ValueError(f"blocks must be a whole number, 2 or more, not {blocks!r}")
        self._reader: Callable[[Contingency], float] = (
            feature_ami_of if features else Contingency()._reader(measure, options)
        )
        self._models, self._measure, self._features = models, SCORES[measure], features
        self._fewest_blocks, self._level = int(blocks), checked_level(level)
        self._blocks: list[list[Contingency]] = []
        self._block_size = _FEWEST_IN_A_BLOCK
        self.rows = 0
        self.is_sparse = False
        # The models whose difference from the first could be due to that bias.
        self.doubted: set[Hashable] = set()
        # The models that seem to renumber their clusters.
        self.renumbering: dict[Hashable, Pooling] = {}

    def start_block(self) -> None:
        self._blocks.append([Contingency() for _ in self._models])

    def add_to_block(self, samples: Samples) -> None:
        """The first variable holds the true labels, and the others each model's."""
        true, *predictions = samples.sources
        for table, pred in zip(self._blocks[-1], predictions, strict=True):
            own = Samples([true, pred])
            table._add_samples(self._features(own) if self._features else own)
        self.rows += samples.length

    def add(self, samples: Samples) -> None:
        """For a stream of unknown length."""
        done = 0
        while done < samples.length:
            if self.rows % self._block_size == 0:
                self._make_room()
                self.start_block()
            size = self._block_size - self.rows % self._block_size
            self.add_to_block(samples.take(slice(done, done + size)))
            done += size

    @abstractmethod
    def _make_room(self) -> None:
        """Keeps the blocks few, before `add` starts another."""

    @abstractmethod
    def check_rows(self, rows: int) -> None:
        """Refuses too few."""

    @abstractmethod
    def _scored_models(self) -> tuple[list[Scored], list[int]]:
        """Also gives the sizes of the blocks that were left out in turn."""

    def held_classes(self) -> list[Column]:
        """Those of the rows that are kept as they came, and not as counts."""
        return []

    def _undecided(self) -> set[Hashable]:
        """The models that cannot be ranked against the first."""
        return set()

    def renumbering_warning(self, option: str) -> str:
        name = "feature AMI" if self._features else "AMI"
        gaps = "; ".join(
            f"{model!r} scores {blocks:.2f} ({name}) in short blocks, "
            f"but {pooled:.2f} on those rows pooled"
            for model, (blocks, pooled, _) in self.renumbering.items()
        )
        return (
            f"{gaps}. A model that renumbers or changes its clusters cannot be judged on pooled "
            f"rows, so no winner is named: compare the mean score of blocks, with {option}"
        )

    def _weigh_bias(self, model: Hashable, gain: BlockEstimate, own: Cells, first: Cells) -> None:
        lead = max(gain.low, -gain.high)
        has_won = (gain.low > 0) == bool(self._measure.bigger_is_better)
        winner, loser = (own, first) if has_won else (first, own)
        if lead > 0 and could_be_bias(self._measure, lead, winner, loser):
            self.doubted.add(model)
            self.is_sparse = True

    def results(self) -> list[dict[str, Any]]:
        (scored, sizes), undecided = self._scored_models(), self._undecided()
        first_score, first_without_each, first_cells = scored[0]
        interval = partial(estimate_by_blocks, self._measure, sizes=sizes, level=self._level)
        results: list[dict[str, Any]] = []
        for model, (score, without_each, cells) in zip(self._models, scored, strict=True):
            low, high = (clipped(end, self._measure) for end in interval(score, without_each)[:2])
            gain = score - first_score
            versus = interval(gain, without_each - first_without_each)
            if not self._features:
                self.is_sparse |= is_too_sparse(self._measure, cells)
                self._weigh_bias(model, versus, cells, first_cells)
            if model in undecided:
                # Either model may be the better, by as much as the pooled rows show.
                reach = max(-versus.low, versus.high)
                versus = BlockEstimate(-reach, reach, 1.0)
            figures = (gain if any(versus[:2]) else 0.0, *versus) if results else (None,) * 4
            against_first = dict(zip(_DIFFERENCE, figures, strict=True))
            results.append({"model": model, "score": score, "low": low, "high": high})
            results[-1] |= against_first
        return results


class PooledComparison(Comparison):
    """Scores each model on all rows pooled, and looks for one that this would wrong."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._stretches: list[Stretch] = []

    def start_block(self) -> None:
        super().start_block()
        self._stretches.append(Stretch())

    def add_to_block(self, samples: Samples) -> None:
        super().add_to_block(samples)
        self._stretches[-1].add(samples)

    def held_classes(self) -> list[Column]:
        return [each.columns[0] for each in self._stretches]

    def _join(self, place: int) -> None:
        for table, following in zip(self._blocks[place], self._blocks.pop(place + 1), strict=True):
            table.merge(following)
        del self._stretches[place + 1]

    def _make_room(self) -> None:
        """When the blocks have doubled, they join in pairs."""
        if self.rows == 2 * self._fewest_blocks * self._block_size:
            for place in range(self._fewest_blocks):
                self._join(place)
            self._block_size *= 2

    def check_rows(self, rows: int) -> None:
        if rows < (fewest := _FEWEST_IN_A_BLOCK * self._fewest_blocks):
            raise ValueError(
                f"{rows:,} rows are too few to compare models on: "
                f"{self._fewest_blocks:,} blocks need {fewest:,} or more"
            )

    def _scores(self, model: int) -> Scored:
        whole, parts = Contingency(), [cells_of(block[model]) for block in self._blocks]
        add_cells(whole, parts)
        score, without_each = self._reader(whole), []
        for part in parts:
            bulk.add_cells(whole, part.variables, -part.wholes, part.fractions)
            without_each.append(self._reader(whole))
            bulk.add_cells(whole, *part)
        return Scored(score, np.array(without_each), cells_of(whole))

    def _scored_models(self) -> tuple[list[Scored], list[int]]:
        self.check_rows(self.rows)
        if 2 * self._blocks[-1][0].total < self._blocks[0][0].total:
            self._join(len(self._blocks) - 2)  # A stub of a block would be mostly noise.
        sizes = [int(block[0].total) for block in self._blocks]
        return [self._scores(model) for model in range(len(self._models))], sizes

    def _undecided(self) -> set[Hashable]:
        """Those where one of the two seems to renumber its clusters."""
        found = (pooling_of(self._stretches, at, self._features) for at in range(len(self._models)))
        first, *others = zip(self._models, found, strict=True)
        undecided = set()
        for other in others:
            for (model, own), (_, rival) in ((first, other), (other, first)):
                if own.misleads(rival):
                    self.renumbering[model] = own
                    undecided.add(other[0])
        return undecided


class BlockMeanComparison(Comparison):
    """Scores each model by its mean over blocks of a fixed size, as `metrics.BlockMean` does."""

    def __init__(self, block: int, *arguments: Any) -> None:
        if not is_count(block) or block < _FEWEST_IN_A_BLOCK:
            raise ValueError(f"block must be a whole number of rows, 2 or more, not {block!r}")
        super().__init__(*arguments)
        self._block_size = int(block)
        self._block_scores = [array("d") for _ in self._models]

    def add_to_block(self, samples: Samples) -> None:
        super().add_to_block(samples)
        if self.rows % self._block_size == 0:
            for scores, table in zip(self._block_scores, self._blocks[-1], strict=True):
                scores.append(self._reader(table))

    def _make_room(self) -> None:
        """The latest finished block stays, for `Scored.cells`."""
        del self._blocks[:-1]

    def check_rows(self, rows: int) -> None:
        if rows < 2 * self._block_size:
            raise ValueError(
                f"{rows:,} rows are too few to compare models on: "
                f"two blocks of {self._block_size:,} need {2 * self._block_size:,}"
            )

    def _scored_models(self) -> tuple[list[Scored], list[int]]:
        """Neighbouring blocks may be alike, so runs of them are left out together."""
        self.check_rows(self.rows)
        finished = self._blocks[-2 if self.rows % self._block_size else -1]
        scored = []
        for scores, table in zip(self._block_scores, finished, strict=True):
            runs = np.array_split(scores, min(self._fewest_blocks, len(scores)))
            sizes = [len(run) for run in runs]
            means = np.array([run.mean() for run in runs])
            scored.append(Scored(*jackknife_of_mean(means, np.array(sizes)), cells_of(table)))
        return scored, sizes


def new_comparison(block: int | None, *arguments: Any) -> Comparison:
    if block is None:
        return PooledComparison(*arguments)
    return BlockMeanComparison(block, *arguments)


def compare(
    y_true: Values,
    models: Mapping[Any, Values],
    measure: str = "ami",
    *,
    block: int | None = None,
    blocks: int = 30,
    level: float = 0.95,
    **options: Unpack[Options],
) -> list[dict[str, Any]]:
    """Each model's score with an interval, and its difference from the first model's.

    `models` maps a name to its predictions for the rows of `y_true`. The rows are cut into
    consecutive `blocks`, so that they need not be independent of their neighbours. Costs
    O(rows) for each model, and a read for each block.

    With `block`, a model's score is its mean over blocks of so many rows, which suits models
    that renumber their clusters as they learn. An unfinished last block is left out. Without
    it, such a model gets a warning, and its difference gets a `p_value` of 1.

    >>> truth = [n % 3 for n in range(600)]
    >>> old = [0 if n % 7 == 0 else label for n, label in enumerate(truth)]
    >>> _, new = compare(truth, {"old": old, "new": truth})
    >>> new["difference"], new["p_value"] < 0.01
    (0.27, True)
    """
    if not isinstance(models, Mapping) or not models:
        raise (ValueError if isinstance(models, Mapping) else TypeError)(
            "models must map names to predictions, as in {'old': a, 'new': b}"
        )
    comparison = new_comparison(block, list(models), measure, blocks, level, options)
    samples = Samples.of([y_true, *models.values()], None)
    comparison.check_rows(samples.length)
    if block is None:
        for start, stop in pairwise(samples.length * n // blocks for n in range(blocks + 1)):
            comparison.start_block()
            comparison.add_to_block(samples.take(slice(start, stop)))
    else:
        comparison.add(samples)
    results = comparison.results()
    if comparison.is_sparse:
        warnings.warn(MAY_MISS, stacklevel=2)
    if comparison.renumbering:
        warnings.warn(comparison.renumbering_warning("block=N"), stacklevel=2)
    return results
