"""How far a stream's distribution is from a reference, and alarms for when it changes."""

from incremental_info.drift._adaptive import AdaptiveDrift
from incremental_info.drift._detector import InfoDrift
from incremental_info.drift._divergence import Divergence

__all__ = ["AdaptiveDrift", "Divergence", "InfoDrift"]
