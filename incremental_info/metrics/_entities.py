"""River metrics for entity resolution and log parsing."""

from incremental_info.metrics._base import ClusteringScore


class PairPrecision(ClusteringScore):
    """Of the pairs of samples that share a cluster, the share that share a class.

    Costs O(1) a sample. Needs whole counts.

    >>> metric = PairPrecision()
    >>> metric.update_many([0, 0, 1, 1, 2], [0, 0, 0, 1, 2])
    >>> metric.get()
    0.333333
    """

    _MEASURE = "pair_precision"


class PairRecall(ClusteringScore):
    """Of the pairs of samples that share a class, the share that share a cluster.

    Costs O(1) a sample. Needs whole counts.

    >>> metric = PairRecall()
    >>> metric.update_many([0, 0, 1, 1, 2], [0, 0, 0, 1, 2])
    >>> metric.get()
    0.5
    """

    _MEASURE = "pair_recall"


class PairF1(ClusteringScore):
    """The harmonic mean of pairwise precision and recall.

    Costs O(1) a sample. Needs whole counts.

    >>> metric = PairF1()
    >>> metric.update_many([0, 0, 1, 1, 2], [0, 0, 0, 1, 2])
    >>> metric.get()
    0.4
    """

    _MEASURE = "pair_f1"


class BCubedPrecision(ClusteringScore):
    """The mean share of a sample's cluster that is of its class.

    Costs O(1) a sample.

    >>> metric = BCubedPrecision()
    >>> metric.update_many([0, 0, 1, 1, 2], [0, 0, 0, 1, 2])
    >>> metric.get()
    0.733333
    """

    _MEASURE = "bcubed_precision"


class BCubedRecall(ClusteringScore):
    """The mean share of a sample's class that is in its cluster.

    Costs O(1) a sample.

    >>> metric = BCubedRecall()
    >>> metric.update_many([0, 0, 1, 1, 2], [0, 0, 0, 1, 2])
    >>> metric.get()
    0.8
    """

    _MEASURE = "bcubed_recall"


class BCubedF1(ClusteringScore):
    """The harmonic mean of B-cubed precision and recall.

    Costs O(1) a sample.

    >>> metric = BCubedF1()
    >>> metric.update_many([0, 0, 1, 1, 2], [0, 0, 0, 1, 2])
    >>> metric.get()
    0.765217
    """

    _MEASURE = "bcubed_f1"


class GroupingAccuracy(ClusteringScore):
    """The share of samples whose cluster is exactly their class.

    Costs O(1) a sample.

    >>> metric = GroupingAccuracy()
    >>> metric.update_many([0, 0, 1, 1, 2], [0, 0, 0, 1, 2])
    >>> metric.get()
    0.2
    """

    _MEASURE = "grouping_accuracy"
