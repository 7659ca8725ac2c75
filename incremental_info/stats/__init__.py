"""Information-theoretic statistics that fit wherever River's do."""

from incremental_info.stats._conditional import ConditionalMutualInfo
from incremental_info.stats._one_variable import DifferentialEntropy, Entropy
from incremental_info.stats._two_variables import ConditionalEntropy, JointEntropy, MutualInfo

__all__ = [
    "ConditionalEntropy",
    "ConditionalMutualInfo",
    "DifferentialEntropy",
    "Entropy",
    "JointEntropy",
    "MutualInfo",
]
