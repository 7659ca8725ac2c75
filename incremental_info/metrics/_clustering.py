"""River metrics that compare predicted clusters with true classes."""

import math

from incremental_info._windows import Window
from incremental_info.metrics._base import ClusteringScore


class MutualInfo(ClusteringScore):
    """Mutual information between classes and clusters.

    Costs O(1) a sample.

    >>> metric = MutualInfo()
    >>> metric.update_many([0, 0, 1, 1], [0, 0, 1, 2])
    >>> metric.get()
    0.693147
    """

    _MEASURE = "mutual_info"

    def __init__(self, cm: None = None, *, base: float = math.e, window: Window = None) -> None:
        self.base = base
        super().__init__(cm, window=window)


class NormalizedMutualInfo(ClusteringScore):
    """Mutual information over an average of the two entropies.

    Costs O(1) a sample.

    >>> metric = NormalizedMutualInfo()
    >>> metric.update_many([0, 0, 1, 1], [0, 0, 1, 2])
    >>> metric.get()
    0.8
    """

    _MEASURE = "nmi"

    def __init__(
        self, cm: None = None, average_method: str = "arithmetic", *, window: Window = None
    ) -> None:
        self.average_method = average_method
        super().__init__(cm, window=window)


class AdjustedMutualInfo(ClusteringScore):
    """NMI corrected for chance, exactly. Needs whole counts.

    Costs O(k) a read in a full sliding window or with large clusters, else more.

    >>> metric = AdjustedMutualInfo()
    >>> metric.update_many([0, 0, 1, 1], [0, 0, 1, 2])
    >>> metric.get()
    0.571429
    """

    _MEASURE = "ami"

    def __init__(
        self, cm: None = None, average_method: str = "arithmetic", *, window: Window = None
    ) -> None:
        self.average_method = average_method
        super().__init__(cm, window=window)


class Homogeneity(ClusteringScore):
    """How far each cluster holds one class.

    Costs O(1) a sample.

    >>> metric = Homogeneity()
    >>> metric.update_many([0, 0, 1, 1], [0, 0, 1, 2])
    >>> metric.get()
    1.0
    """

    _MEASURE = "homogeneity"
    _fmt = ".2%"


class Completeness(ClusteringScore):
    """How far each class lies in one cluster.

    Costs O(1) a sample.

    >>> metric = Completeness()
    >>> metric.update_many([0, 0, 1, 1], [0, 0, 1, 2])
    >>> metric.get()
    0.666667
    """

    _MEASURE = "completeness"
    _fmt = ".2%"


class VBeta(ClusteringScore):
    """The V-measure: a `beta` above 1 favours completeness over homogeneity.

    Costs O(1) a sample.

    >>> metric = VBeta()
    >>> metric.update_many([0, 0, 1, 1], [0, 0, 1, 2])
    >>> metric.get()
    0.8
    """

    _MEASURE = "v_measure"
    _fmt = ".2%"

    def __init__(self, beta: float = 1.0, cm: None = None, *, window: Window = None) -> None:
        self.beta = beta
        super().__init__(cm, window=window)

    @property
    def homogeneity(self) -> Homogeneity:
        """A metric that reads the same counts, as in River."""
        (metric := Homogeneity(window=self.window))._start(self._table)
        return metric

    @property
    def completeness(self) -> Completeness:
        """A metric that reads the same counts, as in River."""
        (metric := Completeness(window=self.window))._start(self._table)
        return metric


class Rand(ClusteringScore):
    """The share of pairs of samples on which classes and clusters agree. Needs whole counts.

    Costs O(1) a sample.

    >>> metric = Rand()
    >>> metric.update_many([0, 0, 1, 1], [0, 0, 1, 2])
    >>> metric.get()
    0.833333
    """

    _MEASURE = "rand"


class AdjustedRand(ClusteringScore):
    """The Rand index corrected for chance. Needs whole counts.

    Costs O(1) a sample.

    >>> metric = AdjustedRand()
    >>> metric.update_many([0, 0, 1, 1], [0, 0, 1, 2])
    >>> metric.get()
    0.571429
    """

    _MEASURE = "ari"


class FowlkesMallows(ClusteringScore):
    """The geometric mean of precision and recall over pairs. Needs whole counts.

    Costs O(1) a sample.

    >>> metric = FowlkesMallows()
    >>> metric.update_many([0, 0, 1, 1], [0, 0, 1, 2])
    >>> metric.get()
    0.707107
    """

    _MEASURE = "fowlkes_mallows"
    _fmt = ".2%"


class VariationOfInfo(ClusteringScore):
    """H(C|K) + H(K|C), a distance between partitions: smaller is better.

    Costs O(1) a sample.

    >>> metric = VariationOfInfo()
    >>> metric.update_many([0, 0, 1, 1], [0, 0, 1, 2])
    >>> metric.get()
    0.346574
    """

    _MEASURE = "variation_of_info"

    def __init__(self, cm: None = None, *, base: float = math.e, window: Window = None) -> None:
        self.base = base
        super().__init__(cm, window=window)


class Q0(ClusteringScore):
    """Dom's description length per sample: smaller is better. Needs whole counts.

    Costs O(1) a sample, and O(k) when the number of classes changes.

    >>> metric = Q0()
    >>> metric.update_many([0, 0, 1, 1], [0, 0, 1, 2])
    >>> metric.get()
    0.621227
    """

    _MEASURE = "q0"

    def __init__(self, cm: None = None, *, base: float = math.e, window: Window = None) -> None:
        self.base = base
        super().__init__(cm, window=window)


class Q2(ClusteringScore):
    """Dom's Q0 rescaled to (0, 1], where 1 is best. Needs whole counts.

    Costs O(1) a sample, and O(k) when the number of classes changes.

    >>> metric = Q2()
    >>> metric.update_many([0, 0, 1, 1], [0, 0, 1, 2])
    >>> metric.get()
    0.884228
    """

    _MEASURE = "q2"


class ACI(ClusteringScore):
    """The asymmetric clustering index I / H(C), which equals homogeneity.

    Costs O(1) a sample.

    >>> metric = ACI()
    >>> metric.update_many([0, 0, 1, 1], [0, 0, 1, 2])
    >>> metric.get()
    1.0
    """

    _MEASURE = "aci"
    _fmt = ".2%"


class Purity(ClusteringScore):
    """The share of samples in their cluster's largest class.

    Costs O(1) a sample as a rule, and O(log k) at worst.

    >>> metric = Purity()
    >>> metric.update_many([0, 0, 1, 1], [0, 0, 1, 2])
    >>> metric.get()
    1.0
    """

    _MEASURE = "purity"
    _fmt = ".2%"


class MatchedAccuracy(ClusteringScore):
    """Accuracy when each cluster may stand for a different class, chosen for the best.

    An update costs O(1), and a read solves an assignment problem on the cells.

    >>> metric = MatchedAccuracy()
    >>> metric.update_many([0, 0, 1, 1], [0, 0, 1, 2])
    >>> metric.get()
    0.75
    """

    _MEASURE = "matched_accuracy"
    _fmt = ".2%"


class ReducedNMI(ClusteringScore):
    """An NMI that does not favour many clusters. Needs whole counts.

    An update costs O(1), and a read O(cells log cells).

    >>> metric = ReducedNMI()
    >>> metric.update_many([0, 0, 1, 1] * 10, [0, 0, 1, 2] * 10)
    >>> metric.get()
    0.974
    """

    _MEASURE = "reduced_nmi"
