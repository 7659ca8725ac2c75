"""A finished contingency table, with the measures written from their definitions.

Nothing here shares a formula or a running sum with the engine.
"""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from incremental_info._core.measures.formulas import AVERAGES
from incremental_info._data.cells import MAX_TOTAL, TOTAL_TOO_LARGE, count_cells, count_in_parts
from incremental_info._data.samples import Samples
from incremental_info._data.types import Array, Floats, Values, Weights
from incremental_info._measures.registry import (
    PAIR_MEASURES,
    checked_beta,
    checked_choice,
    find_measures,
    nats_per_unit,
)
from incremental_info.batch._assignment import most_matched
from incremental_info.batch._chance import expected_mutual_info
from incremental_info.batch._reduced import reduced_information


def entropy_of(counts: Floats) -> float:
    total = math.fsum(counts.tolist())
    return float(np.sum(counts / total * np.log(total / counts)))


def _pairs_within(counts: Floats) -> int:
    sizes, repeats = np.unique(counts, return_counts=True)
    return sum(math.comb(int(n), 2) * r for n, r in zip(sizes, repeats.tolist(), strict=True))


def _log_compositions(sizes: Floats, parts: int) -> float:
    """The sum of ln binom(n + parts - 1, parts - 1), each as a product of (n + j) / j."""
    steps = np.arange(1, parts)
    distinct, repeats = np.unique(sizes, return_counts=True)
    return math.fsum(r * np.log1p(n / steps).sum() for n, r in zip(distinct, repeats, strict=True))


def _marginal(codes: Array, cells: Floats) -> tuple[Floats, Floats]:
    """Each label's total, and for each cell the total of its label."""
    groups = codes.astype(np.int64, copy=False)
    if groups.max(initial=0) > 4 * len(groups) + 1000:
        _, groups = np.unique(groups, return_inverse=True)
    totals = np.bincount(groups, cells).astype(np.float64)
    return totals[totals > 0], totals[groups]


def _is_unique(codes: Array) -> Array:
    _, places, counts = np.unique(codes, return_inverse=True, return_counts=True)
    return np.asarray(counts[places] == 1)


class Table:
    """Methods and properties that bear a measure's name give its value, in nats."""

    def __init__(self, rows: Array, columns: Array, cells: Floats, whole: bool) -> None:
        self.cells = cells
        self.whole = whole
        self.rows, self.columns = rows, columns
        self.total = math.fsum(cells.tolist())
        self.classes, self.class_of_cell = _marginal(rows, cells)
        self.clusters, self.cluster_of_cell = _marginal(columns, cells)
        self.same_partition = len(cells) == len(self.classes) == len(self.clusters)

    @classmethod
    def from_labels(cls, y_true: Values, y_pred: Values, weights: Weights) -> "Table":
        samples = Samples.of([y_true, y_pred], weights)
        cells, *stragglers = count_in_parts(samples)
        cells = count_cells(samples) if stragglers else cells  # Their codes would differ.
        rows, columns = (variable.codes for variable in cells.variables)
        return cls(rows, columns, cells.weights(), whole=not cells.fractions.any())

    @classmethod
    def from_matrix(cls, matrix: Any) -> "Table":
        if hasattr(matrix, "tocsr"):
            sparse = matrix.tocsr().tocoo()
            rows, columns, cells = sparse.row, sparse.col, sparse.data.astype(np.float64)
        else:
            dense = np.asarray(matrix, np.float64)
            if dense.ndim != 2:
                raise ValueError(f"contingency must be a matrix, but has the shape {dense.shape}")
            rows, columns = np.nonzero(dense)
            cells = dense[rows, columns]
        if not (np.isfinite(cells) & (cells >= 0)).all():
            raise ValueError("contingency must hold finite counts, none of them negative")
        if cells.sum() > MAX_TOTAL:
            raise ValueError(TOTAL_TOO_LARGE)
        filled = cells > 0
        return cls(rows[filled], columns[filled], cells[filled], whole=not (cells % 1).any())

    def scores(self, names: Iterable[str] | None, **options: Any) -> dict[str, float]:
        if names is None:
            usual = find_measures(PAIR_MEASURES, None)
            names = [m.name for m in usual if self.whole or not m.needs_whole]
        values = {}
        for measure in find_measures(PAIR_MEASURES, names):
            value = getattr(self, measure.name)
            if measure.option == "base":
                value /= nats_per_unit(options["base"])
            elif measure.option:
                value = value(options[measure.option])
            values[measure.name] = value
        return values

    def _need_whole(self, measure: str) -> None:
        if not self.whole:
            raise ValueError(
                f"{measure} counts pairs or permutations of samples, so it needs whole counts, "
                "and these are fractional"
            )

    def _mean_log(self, ratios: Floats) -> float:
        return max(0.0, float(np.sum(self.cells / self.total * np.log(ratios))))

    def _average_entropy(self, method: str) -> float:
        first, second = self.entropy_true, self.entropy_pred
        return {
            "min": min(first, second),
            "geometric": math.sqrt(first * second),
            "arithmetic": (first + second) / 2,
            "max": max(first, second),
        }[checked_choice("average_method", method, AVERAGES)]

    @cached_property
    def entropy_true(self) -> float:
        return entropy_of(self.classes)

    @cached_property
    def entropy_pred(self) -> float:
        return entropy_of(self.clusters)

    @cached_property
    def joint_entropy(self) -> float:
        return entropy_of(self.cells)

    @cached_property
    def entropy_true_given_pred(self) -> float:
        return self._mean_log(self.cluster_of_cell / self.cells)

    @cached_property
    def entropy_pred_given_true(self) -> float:
        return self._mean_log(self.class_of_cell / self.cells)

    @cached_property
    def mutual_info(self) -> float:
        lift = (self.cells / self.class_of_cell) * (self.total / self.cluster_of_cell)
        return min(self._mean_log(lift), self.entropy_true, self.entropy_pred)

    def nmi(self, average_method: str) -> float:
        average = self._average_entropy(average_method)
        if self.same_partition:
            return 1.0
        return min(1.0, self.mutual_info / average) if average else 0.0

    @cached_property
    def expected_mutual_info(self) -> float:
        self._need_whole("expected_mutual_info")
        if min(len(self.classes), len(self.clusters)) < 2:
            return 0.0
        return expected_mutual_info(self.classes, self.clusters, self.total)

    def ami(self, average_method: str) -> float:
        average = self._average_entropy(average_method)
        self._need_whole("ami")
        if self.same_partition:
            return 1.0
        if {len(self.classes), len(self.clusters)} & {1, self.total}:
            return 0.0
        chance = self.expected_mutual_info
        if average <= chance:
            return 0.0
        return min(1.0, (self.mutual_info - chance) / (average - chance))

    @staticmethod
    def _explained(left: float, entropy: float) -> float:
        return max(0.0, 1 - left / entropy) if entropy else 1.0

    @property
    def homogeneity(self) -> float:
        if len(self.clusters) == 1 < len(self.classes):
            return 0.0
        return self._explained(self.entropy_true_given_pred, self.entropy_true)

    aci = homogeneity

    @property
    def completeness(self) -> float:
        if len(self.classes) == 1 < len(self.clusters):
            return 0.0
        return self._explained(self.entropy_pred_given_true, self.entropy_pred)

    def v_measure(self, beta: float) -> float:
        beta, h, c = checked_beta(beta), self.homogeneity, self.completeness
        return min(1.0, (1 + beta) * h * c / (beta * h + c)) if beta * h + c else 0.0

    @property
    def variation_of_info(self) -> float:
        return self.entropy_true_given_pred + self.entropy_pred_given_true

    @property
    def normalized_vi(self) -> float:
        return min(1.0, self.variation_of_info / self.joint_entropy) if self.joint_entropy else 0.0

    @cached_property
    def q0(self) -> float:
        self._need_whole("q0")
        if not self.total:
            return 0.0
        model = _log_compositions(self.clusters, len(self.classes))
        return self.entropy_true_given_pred + model / self.total

    @property
    def q2(self) -> float:
        self._need_whole("q2")
        if not self.q0:
            return 1.0
        return min(1.0, _log_compositions(self.classes, len(self.classes)) / self.total / self.q0)

    def pairs(self, measure: str) -> tuple[int, int, int, int]:
        """Pairs of samples together in both, in the classes, in the clusters; and all pairs."""
        self._need_whole(measure)
        both, true, pred = map(_pairs_within, (self.cells, self.classes, self.clusters))
        return both, true, pred, math.comb(int(self.total), 2)

    @property
    def rand(self) -> float:
        both, true, pred, everything = self.pairs("rand")
        return (everything - true - pred + 2 * both) / everything if everything else 1.0

    @property
    def ari(self) -> float:
        both, true, pred, everything = self.pairs("ari")
        if both == true == pred:
            return 1.0
        # Index, expected index and maximum index, all times the number of pairs.
        return (
            2 * (both * everything - true * pred) / ((true + pred) * everything - 2 * true * pred)
        )

    @property
    def fowlkes_mallows(self) -> float:
        both, true, pred, _ = self.pairs("fowlkes_mallows")
        return math.sqrt(both * both / (true * pred)) if both else 0.0

    @property
    def purity(self) -> float:
        if not self.total:
            return 1.0
        peaks = np.zeros(int(self.columns.max()) + 1)
        np.maximum.at(peaks, self.columns, self.cells)
        return math.fsum(peaks.tolist()) / self.total

    @property
    def matched_accuracy(self) -> float:
        return most_matched(self.rows, self.columns, self.cells) / self.total if self.total else 1.0

    @property
    def reduced_nmi(self) -> float:
        self._need_whole("reduced_nmi")
        if self.same_partition:
            return 1.0
        if len(self.classes) == 1:
            return 0.0
        most = reduced_information(self.classes, self.classes, self.classes)
        shared = reduced_information(self.classes, self.clusters, self.cells)
        return min(1.0, shared / most) if most > 0 else 0.0

    @property
    def pair_precision(self) -> float:
        both, _, pred, _ = self.pairs("pair_precision")
        return both / pred if pred else 1.0

    @property
    def pair_recall(self) -> float:
        both, true, _, _ = self.pairs("pair_recall")
        return both / true if true else 1.0

    @property
    def pair_f1(self) -> float:
        both, true, pred, _ = self.pairs("pair_f1")
        return 2 * both / (true + pred) if true + pred else 1.0

    def _mean_over_samples(self, of_each_cell: Array) -> float:
        return math.fsum((self.cells * of_each_cell).tolist()) / self.total if self.total else 1.0

    @property
    def bcubed_precision(self) -> float:
        return self._mean_over_samples(self.cells / self.cluster_of_cell)

    @property
    def bcubed_recall(self) -> float:
        return self._mean_over_samples(self.cells / self.class_of_cell)

    @property
    def bcubed_f1(self) -> float:
        return 2 / (1 / self.bcubed_precision + 1 / self.bcubed_recall)

    @property
    def grouping_accuracy(self) -> float:
        return self._mean_over_samples(_is_unique(self.rows) & _is_unique(self.columns))
