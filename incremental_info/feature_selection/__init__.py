"""River transformers that keep the most informative features of a stream."""

from incremental_info.feature_selection._selectors import EntropySelector, MutualInfoSelector

__all__ = ["EntropySelector", "MutualInfoSelector"]
