"""The measures of entity resolution and log parsing, on whole arrays."""

from incremental_info._data.types import Values, Weights
from incremental_info.batch._table import Table


def pair_precision_score(
    labels_true: Values, labels_pred: Values, *, sample_weight: Weights = None
) -> float:
    """Of the pairs of samples that share a cluster, the share that share a class.

    Costs O(n log n).

    >>> pair_precision_score([0, 0, 1, 1, 2], [0, 0, 0, 1, 2])
    0.333333
    """
    return Table.from_labels(labels_true, labels_pred, sample_weight).pair_precision


def pair_recall_score(
    labels_true: Values, labels_pred: Values, *, sample_weight: Weights = None
) -> float:
    """Of the pairs of samples that share a class, the share that share a cluster.

    Costs O(n log n).

    >>> pair_recall_score([0, 0, 1, 1, 2], [0, 0, 0, 1, 2])
    0.5
    """
    return Table.from_labels(labels_true, labels_pred, sample_weight).pair_recall


def pair_f1_score(
    labels_true: Values, labels_pred: Values, *, sample_weight: Weights = None
) -> float:
    """The harmonic mean of pairwise precision and recall.

    Costs O(n log n).

    >>> pair_f1_score([0, 0, 1, 1, 2], [0, 0, 0, 1, 2])
    0.4
    """
    return Table.from_labels(labels_true, labels_pred, sample_weight).pair_f1


def bcubed_precision_score(
    labels_true: Values, labels_pred: Values, *, sample_weight: Weights = None
) -> float:
    """The mean share of a sample's cluster that is of its class.

    Costs O(n log n).

    >>> bcubed_precision_score([0, 0, 1, 1, 2], [0, 0, 0, 1, 2])
    0.733333
    """
    return Table.from_labels(labels_true, labels_pred, sample_weight).bcubed_precision


def bcubed_recall_score(
    labels_true: Values, labels_pred: Values, *, sample_weight: Weights = None
) -> float:
    """The mean share of a sample's class that is in its cluster.

    Costs O(n log n).

    >>> bcubed_recall_score([0, 0, 1, 1, 2], [0, 0, 0, 1, 2])
    0.8
    """
    return Table.from_labels(labels_true, labels_pred, sample_weight).bcubed_recall


def bcubed_f1_score(
    labels_true: Values, labels_pred: Values, *, sample_weight: Weights = None
) -> float:
    """The harmonic mean of B-cubed precision and recall.

    Costs O(n log n).

    >>> bcubed_f1_score([0, 0, 1, 1, 2], [0, 0, 0, 1, 2])
    0.765217
    """
    return Table.from_labels(labels_true, labels_pred, sample_weight).bcubed_f1


def grouping_accuracy_score(
    labels_true: Values, labels_pred: Values, *, sample_weight: Weights = None
) -> float:
    """The share of samples whose cluster is exactly their class.

    Costs O(n log n).

    >>> grouping_accuracy_score([0, 0, 1, 1, 2], [0, 0, 0, 1, 2])
    0.2
    """
    return Table.from_labels(labels_true, labels_pred, sample_weight).grouping_accuracy
