"""Whether two samples differ by more than chance, however small they are or rare their labels.

Cells are an array with a row for each label, and a column of counts for each sample. Every
test here is conditional on the totals, as if the rows were dealt to the two samples at random.
"""

import math

import numpy as np

from incremental_info._data.types import Array, Floats, Integers
from incremental_info._profiling.g_test import g_terms

# Pearson's test holds far into its tail only where each label expects this many in each sample.
_COMMON = 20
_MOST_SIMULATED_LABELS = 200
_ENOUGH_HITS = 50
_FEWEST_DRAWS = 10_000
# G moves in steps, of about twice this where two rows of a label meet or part.
_HALF_STEP = 1.4


def _pearson(cells: Integers) -> float:
    from scipy.special import chdtrc

    expected = np.outer(cells.sum(1), cells.sum(0) / cells.sum())
    return float(chdtrc(len(cells) - 1, ((cells - expected) ** 2 / expected).sum()))


def _upper_bound(cells: Integers) -> float:
    """The number of possible deals, times the most chance that one with so large a G can have."""
    size, totals = cells[:, 0].sum(), cells.sum(1)
    g = g_terms(cells[:, 0], totals, size / totals.sum()).sum()
    log_deals = np.log1p(np.minimum(totals, size)).sum()
    return math.exp(min(0.0, log_deals + math.log1p(totals.sum()) - g / 2))


def _simulated(cells: Integers, level: float) -> float:
    """Deals the rows again and again, until the p-value is plainly large or resolved."""
    size, share = int(cells[:, 0].sum()), cells[:, 0].sum() / cells.sum()
    # The labels with one row are dealt as one colour, as G depends only on how many go where.
    is_single = cells.sum(1) == 1
    cells = np.vstack([cells[~is_single], cells[is_single].sum(0)])
    totals = cells.sum(1)

    def statistic(counts: Array) -> Array:
        singles = -2 * counts[..., -1] * math.log(share / (1 - share))
        return g_terms(counts[..., :-1], totals[:-1], share).sum(-1) + singles  # type: ignore[no-any-return]

    observed, random = statistic(cells[:, 0]), np.random.default_rng(0)
    hits, draws, most = 0, 0, max(_FEWEST_DRAWS, math.ceil(5 / level))
    while hits < _ENOUGH_HITS and draws < most:
        more = min(max(200, 2 * draws), most - draws, 10**6 // len(totals))
        dealt = random.multivariate_hypergeometric(totals, size, more)
        hits += int((statistic(dealt) >= observed - 1e-9 * (1 + abs(observed))).sum())
        draws += more
    return (hits + 1) / (draws + 1)


def _saddlepoint(cells: Integers) -> float:
    """For many rare labels, G is a sum of nearly independent terms whose laws are known."""
    from scipy.optimize import brentq
    from scipy.special import gammaln, logsumexp, ndtr, softmax

    share = cells[:, 0].sum() / cells.sum()
    observed = g_terms(cells[:, 0], cells.sum(1), share).sum() - _HALF_STEP
    distinct, repeats = np.unique(cells.sum(1), return_counts=True)
    totals, highest = distinct[:, None], distinct[-1] * share
    counts = np.arange(min(distinct[-1], int(highest + 10 * math.sqrt(highest)) + 30) + 1)
    possible = np.minimum(counts, totals)
    log_odds = possible * math.log(share / (1 - share))
    log_odds = log_odds - gammaln(possible + 1) - gammaln(totals - possible + 1)
    log_chances = np.where(counts <= totals, log_odds, -np.inf)
    log_chances -= logsumexp(log_chances, axis=1, keepdims=True)
    # The sample's size is fixed, so the part of G that merely follows that size is taken out.
    terms, surplus = g_terms(possible, totals, share), possible - totals * share
    moments = np.exp(log_chances) * surplus * repeats[:, None]
    terms -= surplus * (moments * terms).sum() / (moments * surplus).sum()

    def mean_and_variance(tilt: float) -> tuple[float, float]:
        chances = softmax(log_chances + tilt * terms, axis=1)
        means = (chances * terms).sum(1, keepdims=True)
        return repeats @ means[:, 0], repeats @ (chances * (terms - means) ** 2).sum(1)

    mean, variance = mean_and_variance(0)
    if observed <= mean + 0.1 * math.sqrt(variance):
        return float(ndtr((mean - observed) / math.sqrt(variance + 1e-12)))
    tilt = 16.0
    if mean_and_variance(tilt)[0] > observed:
        tilt = brentq(lambda tilt: mean_and_variance(tilt)[0] - observed, 0, tilt)
    cumulant = repeats @ logsumexp(log_chances + tilt * terms, axis=1)
    root = math.sqrt(2 * (tilt * observed - cumulant))
    spread = max(1.0 if tilt == 16 else 0.0, tilt * math.sqrt(mean_and_variance(tilt)[1]))
    return float(ndtr(-(root + math.log(spread / root) / root)))


def _can_differ(cells: Integers) -> bool:
    return len(cells) > 1 and bool(cells.sum(0).all()) and cells.sum(1).max() > 1


def _by_dealing(cells: Integers, level: float) -> float:
    cells = cells[:, np.argsort(cells.sum(0), kind="stable")]
    if (bound := _upper_bound(cells)) < level / 100:
        return bound
    if (cells.sum(1) > 1).sum() > _MOST_SIMULATED_LABELS:
        return _saddlepoint(cells)
    # NumPy deals fewer than 10^9 rows, and here a larger sample adds nothing.
    return _simulated(cells if cells.sum() < 10**9 else cells // (cells.sum() // 10**9 + 1), level)


def p_value(cells: Integers, level: float) -> float:
    """The chance of so large a difference, resolved to well below `level`."""
    if not _can_differ(cells := cells[cells.any(1)]):
        return 1.0
    is_common = cells.sum(1) * cells.sum(0).min() >= _COMMON * cells.sum()
    if is_common.all():
        return _pearson(cells)
    if is_common.sum() < 2 and len(cells) <= _MOST_SIMULATED_LABELS:
        return _by_dealing(cells, level)
    # Three independent questions, so that a crowd of rare labels cannot drown the common ones.
    common, rare = cells[is_common], cells[~is_common]
    groups = np.array([common.sum(0), rare.sum(0)])
    parts = [part for part in (common, groups[groups.any(1)], rare) if _can_differ(part)]
    least = 1.0
    for part in parts:
        if least * len(parts) > level / 5:
            is_plain = (part.sum(1) * part.sum(0).min() >= _COMMON * part.sum()).all()
            least = min(
                least, _pearson(part) if is_plain else _by_dealing(part, level / len(parts))
            )
    return -math.expm1(len(parts) * math.log1p(-least)) if least < 1 else 1.0


def js_of(cells: Array) -> float:
    """The Jensen-Shannon divergence of the two samples, in nats."""
    from scipy.special import rel_entr

    shares = cells / cells.sum(0)
    return float(rel_entr(shares, shares.mean(1)[:, None]).sum() / 2)


def js_by_chance(cells: Array, pseudocount: float) -> float:
    """The mean Jensen-Shannon divergence, in nats, of samples dealt at random."""
    from scipy.special import gammaln, rel_entr, softmax

    whole = np.rint(cells).astype(np.int64)
    (size, other), labels = np.sort(whole.sum(0)).tolist(), len(cells)
    if not size:
        return 0.0
    distinct, repeats = np.unique(whole.sum(1), return_counts=True)
    share, both = size / (size + other), size + other

    def terms(counts: Array, totals: Array) -> Floats:
        p = (counts + pseudocount) / (size + pseudocount * labels)
        q = (totals - counts + pseudocount) / (other + pseudocount * labels)
        return (rel_entr(p, (p + q) / 2) + rel_entr(q, (p + q) / 2)) / 2  # type: ignore[no-any-return]

    means, is_common = np.zeros(len(distinct)), distinct * share >= _COMMON
    # A common label's term is nearly a parabola, whose mean two points give.
    totals = distinct[is_common].astype(np.float64)
    spread = np.sqrt(totals * share * (1 - share) * (both - totals) / (both - 1))
    means[is_common] = sum(terms(totals * share + side * spread, totals) for side in (-1, 1)) / 2
    if not is_common.all():
        totals = distinct[~is_common, None]
        every = np.arange(min(int(totals.max()), size, 4 * _COMMON) + 1)
        counts = every.clip(np.maximum(0, totals - other), np.minimum(totals, size))
        ways = gammaln(
            [counts + 1, totals - counts + 1, size - counts + 1, other - totals + counts + 1]
        )
        chances = softmax(np.where(counts == every, -ways.sum(0), -np.inf), axis=1)
        means[~is_common] = (chances * terms(counts, totals)).sum(1)
    return float(repeats @ means)
