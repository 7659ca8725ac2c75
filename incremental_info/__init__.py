"""Exact information-theoretic scores of a stream, current after every sample.

Importing this loads NumPy and the engine alone; the submodules load what they need.

>>> import incremental_info as ii
>>> table = ii.Contingency(window=ii.Sliding(1000))
>>> for label, cluster in [("cat", 0), ("cat", 0), ("dog", 1), ("dog", 2)]:
...     table.update(label, cluster)
>>> table.score("nmi")
0.8
"""

from incremental_info._bins import Bins
from incremental_info._cluster_profiles import ClusterProfiles
from incremental_info._comparison.models import compare
from incremental_info._groups import Grouped
from incremental_info._measures.error_bars import Estimate
from incremental_info._tables import Contingency, Counts
from incremental_info._windows import Fading, Sliding

__all__ = [
    "Bins",
    "ClusterProfiles",
    "Contingency",
    "Counts",
    "Estimate",
    "Fading",
    "Grouped",
    "Sliding",
    "compare",
]
__version__ = "0.3.0"
