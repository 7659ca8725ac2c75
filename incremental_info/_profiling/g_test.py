"""The G statistic of two samples: twice the nats lost by taking them for one."""

from incremental_info._data.types import Array, Floats


def g_terms(first: Array, both: Array, share: float | Array) -> Floats:
    """Each label's term, from its counts in the first sample and in both.

    `share` is the first sample's share of all the rows.
    """
    from scipy.special import rel_entr

    terms: Floats = rel_entr(first, both * share) + rel_entr(both - first, both * (1 - share))
    return 2 * terms


def g_against_the_rest(first: Array, both: Array) -> Floats:
    """For each label, along the last axis, the G of that label against all the others."""
    size, total = first.sum(-1, keepdims=True), both.sum()
    return g_terms(first, both, size / total) + g_terms(size - first, total - both, size / total)
