"""Scores of one labelling against another, under scikit-learn's names and arguments."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from incremental_info._data.types import Array, Values, Weights
from incremental_info._measures.registry import nats_per_unit
from incremental_info.batch._table import Table


def scores(
    y_true: Values,
    y_pred: Values,
    measures: Iterable[str] | None = None,
    *,
    sample_weight: Weights = None,
    base: float = math.e,
    beta: float = 1.0,
    average_method: str = "arithmetic",
) -> dict[str, float]:
    """Measures by name: by default, all that the weights allow. Counts once, in O(n log n).

    >>> scores([0, 0, 1, 1], [0, 0, 1, 2], ["nmi", "purity"])
    {'nmi': 0.8, 'purity': 1.0}
    """
    table = Table.from_labels(y_true, y_pred, sample_weight)
    return table.scores(measures, base=base, beta=beta, average_method=average_method)


def mutual_info_score(
    labels_true: Values | None,
    labels_pred: Values | None,
    *,
    contingency: Any = None,
    sample_weight: Weights = None,
    base: float = math.e,
) -> float:
    """Mutual information, in O(n log n). A dense or sparse `contingency` replaces the labels.

    >>> mutual_info_score(None, None, contingency=[[2, 0], [0, 2]], base=2)
    1.0
    """
    if contingency is not None:
        if sample_weight is not None:
            raise ValueError("sample_weight cannot go with contingency, which is already counted")
        table = Table.from_matrix(contingency)
    elif labels_true is None or labels_pred is None:
        raise ValueError("give both labels_true and labels_pred, or contingency")
    else:
        table = Table.from_labels(labels_true, labels_pred, sample_weight)
    return table.mutual_info / nats_per_unit(base)


def normalized_mutual_info_score(
    labels_true: Values,
    labels_pred: Values,
    *,
    average_method: str = "arithmetic",
    sample_weight: Weights = None,
) -> float:
    """Mutual information over an average of the two entropies, in O(n log n).

    >>> normalized_mutual_info_score([0, 0, 1, 1], [0, 0, 1, 2])
    0.8
    """
    return Table.from_labels(labels_true, labels_pred, sample_weight).nmi(average_method)


def adjusted_mutual_info_score(
    labels_true: Values,
    labels_pred: Values,
    *,
    average_method: str = "arithmetic",
    sample_weight: Weights = None,
) -> float:
    """NMI corrected for chance, in O(n log n) plus a walk for each pair of distinct sizes.

    >>> adjusted_mutual_info_score([0, 0, 1, 1], [0, 0, 1, 2])
    0.571429
    """
    return Table.from_labels(labels_true, labels_pred, sample_weight).ami(average_method)


def homogeneity_score(
    labels_true: Values, labels_pred: Values, *, sample_weight: Weights = None
) -> float:
    """How far each cluster holds one class, in O(n log n).

    >>> homogeneity_score([0, 0, 1, 1], [0, 0, 1, 2])
    1.0
    """
    return Table.from_labels(labels_true, labels_pred, sample_weight).homogeneity


def completeness_score(
    labels_true: Values, labels_pred: Values, *, sample_weight: Weights = None
) -> float:
    """How far each class lies in one cluster, in O(n log n).

    >>> completeness_score([0, 0, 1, 1], [0, 0, 1, 2])
    0.666667
    """
    return Table.from_labels(labels_true, labels_pred, sample_weight).completeness


def v_measure_score(
    labels_true: Values, labels_pred: Values, *, beta: float = 1.0, sample_weight: Weights = None
) -> float:
    """The weighted harmonic mean of homogeneity and completeness, in O(n log n).

    >>> v_measure_score([0, 0, 1, 1], [0, 0, 1, 2])
    0.8
    """
    return Table.from_labels(labels_true, labels_pred, sample_weight).v_measure(beta)


def aci_score(labels_true: Values, labels_pred: Values, *, sample_weight: Weights = None) -> float:
    """The asymmetric clustering index I / H(C), which equals homogeneity, in O(n log n).

    >>> aci_score([0, 0, 1, 1], [0, 0, 1, 2])
    1.0
    """
    return Table.from_labels(labels_true, labels_pred, sample_weight).aci


def variation_of_info_score(
    labels_true: Values, labels_pred: Values, *, base: float = math.e, sample_weight: Weights = None
) -> float:
    """H(C|K) + H(K|C), a distance between partitions, in O(n log n).

    >>> variation_of_info_score([0, 0, 1, 1], [0, 0, 1, 2])
    0.346574
    """
    return Table.from_labels(
        labels_true, labels_pred, sample_weight
    ).variation_of_info / nats_per_unit(base)


def q0_score(
    labels_true: Values, labels_pred: Values, *, base: float = math.e, sample_weight: Weights = None
) -> float:
    """Dom's description length per sample, in O(n log n + classes * distinct cluster sizes).

    >>> q0_score([0, 0, 1, 1], [0, 0, 1, 2])
    0.621227
    """
    return Table.from_labels(labels_true, labels_pred, sample_weight).q0 / nats_per_unit(base)


def q2_score(labels_true: Values, labels_pred: Values, *, sample_weight: Weights = None) -> float:
    """Dom's Q0 rescaled to (0, 1], where 1 is best, at the cost of `q0_score`.

    >>> q2_score([0, 0, 1, 1], [0, 0, 1, 2])
    0.884228
    """
    return Table.from_labels(labels_true, labels_pred, sample_weight).q2


def rand_score(labels_true: Values, labels_pred: Values, *, sample_weight: Weights = None) -> float:
    """The share of pairs of samples on which the labellings agree, in O(n log n).

    >>> rand_score([0, 0, 1, 1], [0, 0, 1, 2])
    0.833333
    """
    return Table.from_labels(labels_true, labels_pred, sample_weight).rand


def adjusted_rand_score(
    labels_true: Values, labels_pred: Values, *, sample_weight: Weights = None
) -> float:
    """The Rand index corrected for chance, in O(n log n).

    >>> adjusted_rand_score([0, 0, 1, 1], [0, 0, 1, 2])
    0.571429
    """
    return Table.from_labels(labels_true, labels_pred, sample_weight).ari


def fowlkes_mallows_score(
    labels_true: Values, labels_pred: Values, *, sample_weight: Weights = None
) -> float:
    """The geometric mean of precision and recall over pairs, in O(n log n).

    >>> fowlkes_mallows_score([0, 0, 1, 1], [0, 0, 1, 2])
    0.707107
    """
    return Table.from_labels(labels_true, labels_pred, sample_weight).fowlkes_mallows


def purity_score(
    labels_true: Values, labels_pred: Values, *, sample_weight: Weights = None
) -> float:
    """The share of samples in their cluster's largest class, in O(n log n).

    >>> purity_score([0, 0, 1, 1], [0, 0, 1, 2])
    1.0
    """
    return Table.from_labels(labels_true, labels_pred, sample_weight).purity


def matched_accuracy_score(
    labels_true: Values, labels_pred: Values, *, sample_weight: Weights = None
) -> float:
    """Accuracy when each cluster may stand for a different class, at an assignment problem's cost.

    >>> matched_accuracy_score([0, 0, 1, 1], [0, 0, 1, 2])
    0.75
    """
    return Table.from_labels(labels_true, labels_pred, sample_weight).matched_accuracy


def reduced_nmi_score(
    labels_true: Values, labels_pred: Values, *, sample_weight: Weights = None
) -> float:
    """An NMI that does not favour many clusters, in O(n log n). It can be slightly negative.

    >>> reduced_nmi_score([0, 0, 1, 1] * 10, [0, 0, 1, 2] * 10)
    0.974
    """
    return Table.from_labels(labels_true, labels_pred, sample_weight).reduced_nmi


def homogeneity_completeness_v_measure(
    labels_true: Values, labels_pred: Values, *, beta: float = 1.0, sample_weight: Weights = None
) -> tuple[float, float, float]:
    """All three from one count, in O(n log n).

    >>> homogeneity_completeness_v_measure([0, 0, 1, 1], [0, 0, 1, 2])
    (1.0, 0.666667, 0.8)
    """
    table = Table.from_labels(labels_true, labels_pred, sample_weight)
    return table.homogeneity, table.completeness, table.v_measure(beta)


def pair_confusion_matrix(
    labels_true: Values, labels_pred: Values, *, sample_weight: Weights = None
) -> Array:
    """Ordered pairs of samples: apart or together in the classes (rows) and clusters (columns).

    Costs O(n log n). Counts beyond int64 come as Python ints in an array of objects.

    >>> pair_confusion_matrix([0, 0, 1, 1], [0, 0, 1, 2]).tolist()
    [[8, 0], [2, 2]]
    """
    table = Table.from_labels(labels_true, labels_pred, sample_weight)
    both, true, pred, everything = table.pairs("pair_confusion_matrix")
    unordered = [everything - true - pred + both, pred - both, true - both, both]
    kind = np.int64 if everything < 2**62 else object
    return np.array([2 * pairs for pairs in unordered], kind).reshape(2, 2)
