"""Repeated samples from a known truth, for intervals and comparisons."""

import numpy as np

import incremental_info as ii

RUNS = 100


def population(k, agreement, zipf):
    """The chance of each cell."""
    shares = 1 / np.arange(1, k + 1) ** zipf
    shares /= shares.sum()
    return agreement * np.diag(shares) + (1 - agreement) * np.outer(shares, shares)


def table_of(counts):
    counted = ii.Contingency()
    counted.update_many(*np.nonzero(counts), w=counts[counts > 0])
    return counted


def coverage(measure, k, rows, agreement, zipf, runs=RUNS):
    """Whether each reliable interval covers; and their mean width over the ideal."""
    random, chances = np.random.default_rng(0), population(k, agreement, zipf)
    truth = table_of(np.rint(1e13 * chances)).score(measure)
    samples = random.multinomial(rows, chances.ravel(), runs).reshape(-1, k, k)
    estimates = [table_of(counts).estimate(measure) for counts in samples]
    reliable = [each for each in estimates if each.reliable]
    covered = [each.low - 1e-9 <= truth <= each.high + 1e-9 for each in reliable]
    ideal = 2 * 1.96 * np.std([each.corrected for each in estimates])
    return covered, np.mean([each.high - each.low for each in estimates]) / max(ideal, 1e-12)


def told_apart(measure, rows, repeats, gain, runs):
    """How often two noisy copies of the truth differ at the 5% level."""
    random, count = np.random.default_rng(0), 0
    for _ in range(runs):
        true, *others = random.integers(7, size=(3, rows // repeats))
        first, second = (
            np.where(random.random(len(true)) < agreement, true, other).repeat(repeats)
            for other, agreement in zip(others, (0.7, 0.7 + gain), strict=True)
        )
        count += (
            ii.compare(true.repeat(repeats), {1: first, 2: second}, measure)[1]["p_value"] < 0.05
        )
    return count / runs
