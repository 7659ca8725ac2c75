"""Drop-in replacements for River's metrics of the same names, and some that it lacks."""

from incremental_info.metrics._block_mean import BlockMean
from incremental_info.metrics._clustering import (
    ACI,
    Q0,
    Q2,
    AdjustedMutualInfo,
    AdjustedRand,
    Completeness,
    FowlkesMallows,
    Homogeneity,
    MatchedAccuracy,
    MutualInfo,
    NormalizedMutualInfo,
    Purity,
    Rand,
    ReducedNMI,
    VariationOfInfo,
    VBeta,
)
from incremental_info.metrics._entities import (
    BCubedF1,
    BCubedPrecision,
    BCubedRecall,
    GroupingAccuracy,
    PairF1,
    PairPrecision,
    PairRecall,
)
from incremental_info.metrics._features import FeatureAMI
from incremental_info.metrics._losses import CrossEntropy, LogLoss
from incremental_info.metrics._report import Report

__all__ = [
    "ACI",
    "Q0",
    "Q2",
    "AdjustedMutualInfo",
    "AdjustedRand",
    "BCubedF1",
    "BCubedPrecision",
    "BCubedRecall",
    "BlockMean",
    "Completeness",
    "CrossEntropy",
    "FeatureAMI",
    "FowlkesMallows",
    "GroupingAccuracy",
    "Homogeneity",
    "LogLoss",
    "MatchedAccuracy",
    "MutualInfo",
    "NormalizedMutualInfo",
    "PairF1",
    "PairPrecision",
    "PairRecall",
    "Purity",
    "Rand",
    "ReducedNMI",
    "Report",
    "VBeta",
    "VariationOfInfo",
]
