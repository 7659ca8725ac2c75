"""The measures in 50-digit arithmetic, straight from their definitions."""

from collections import Counter

import mpmath
from mpmath import log, mpf

mpmath.mp.dps = 50


def entropy(counts):
    total = sum(map(mpf, counts))
    return -sum(n / total * log(n / total) for n in counts if n)


def marginals(cells):
    classes, clusters = Counter(), Counter()
    for (true, pred), n in cells.items():
        classes[true] += mpf(n)
        clusters[pred] += mpf(n)
    return list(classes.values()), list(clusters.values())


def _cell_information(a, b, total):
    mean = a * b / total
    reach = 14 * mpmath.sqrt(mean) + 60
    low, high = int(max(1, a + b - total, mean - reach)), int(min(a, b, mean + reach))
    chance = (
        mpmath.binomial(a, low) * mpmath.binomial(total - a, b - low) / mpmath.binomial(total, b)
    )
    result = 0
    for n in range(low, high + 1):
        result += chance * n / total * log(n / mean)
        chance *= (a - n) * (b - n) / ((n + 1) * (total - a - b + n + 1))
    return result


def chance_scores(cells):
    classes, clusters = marginals(cells)
    expected = sum(
        rows * columns * _cell_information(a, b, sum(classes))
        for a, rows in Counter(classes).items()
        for b, columns in Counter(clusters).items()
    )
    mean_entropy = (entropy(classes) + entropy(clusters)) / 2
    shared = 2 * mean_entropy - entropy(cells.values())
    return {
        "expected_mutual_info": expected,
        "ami": (shared - expected) / (mean_entropy - expected),
    }


def scores(cells):
    """Each measure as (value, the denominator that scales its tolerance)."""
    classes, clusters = marginals(cells)
    total, spare = sum(classes), len(classes) - 1
    true, pred, joint = entropy(classes), entropy(clusters), entropy(cells.values())
    shared = true + pred - joint
    q0 = joint - pred + sum(log(mpmath.binomial(b + spare, spare)) for b in clusters) / total
    best_q0 = sum(log(mpmath.binomial(a + spare, spare)) for a in classes) / total
    both, in_true, in_pred, pairs = (
        sum(mpf(n) * (n - 1) / 2 for n in counts)
        for counts in (cells.values(), classes, clusters, [total])
    )
    by_chance = in_true * in_pred / pairs
    return {
        "entropy_true": (true, 1),
        "entropy_pred": (pred, 1),
        "joint_entropy": (joint, 1),
        "entropy_true_given_pred": (joint - pred, 1),
        "entropy_pred_given_true": (joint - true, 1),
        "mutual_info": (shared, 1),
        "variation_of_info": (joint - shared, 1),
        "nmi": (2 * shared / (true + pred), (true + pred) / 2),
        "homogeneity": (shared / true, true),
        "completeness": (shared / pred, pred),
        "normalized_vi": (1 - shared / joint, joint),
        "q0": (q0, 1),
        "q2": (best_q0 / q0, q0),
        "rand": ((pairs - in_true - in_pred + 2 * both) / pairs, 1),
        "ari": ((both - by_chance) / ((in_true + in_pred) / 2 - by_chance), 1),
        "fowlkes_mallows": (both / mpmath.sqrt(in_true * in_pred), 1),
    }
