"""Made-up streams of labels, most of them steady but not independent, and changes to them."""

import numpy as np
from scipy.optimize import brentq
from scipy.signal import lfilter
from scipy.special import ndtr, softmax
from scipy.stats import entropy


def agreeing(count, k, seed=0):
    """Two integer labellings that agree on 70% of the samples."""
    random = np.random.default_rng(seed)
    true = random.integers(k, size=count)
    return true, np.where(random.random(count) < 0.7, true, random.integers(k, size=count))


def wandering(random, shape, memory):
    """Standard normal noise in which each value keeps `memory` of the one before."""
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=shape), axis=0)


def held(values, is_renewed):
    return values[np.maximum.accumulate(np.where(is_renewed, np.arange(len(values)), 0))]


def _sticky(repeat):
    return lambda random, draws, k: (held(draws, random.random(len(draws)) > repeat), 0)


def _sensor(memory):
    return lambda random, draws, k: (ndtr(wandering(random, len(draws), memory)), 0)


def _visitors(random, draws, k):
    visitor = random.integers(0, 50, len(draws))
    for each in range(50):
        rows = np.flatnonzero(visitor == each)
        draws[rows] = held(draws[rows], random.random(len(rows)) < 1 / 40)
    return draws, 0


def _wander(random, draws, k):
    return draws, 0.2 * wandering(random, (len(draws), k), 1 - 1 / 2000)


def _cycle(period):
    def make(random, draws, k):
        turns = np.arange(len(draws))[:, None] / period + np.arange(k) / k
        return draws, 0.5 * np.sin(2 * np.pi * turns)

    return make


def _bursts(random, draws, k):
    for start in np.flatnonzero(random.random(len(draws)) < 1 / 1000):
        draws[start : start + int(random.exponential(60))] = draws[start]
    return draws, 0


def _long_runs(random, draws, k):
    lengths = np.ceil(random.lognormal(1, 1, len(draws))).astype(int)
    return np.repeat(draws, lengths)[: len(draws)], 0


def _long_memory(random, draws, k):
    parts = (wandering(random, len(draws), 1 - 1 / span) for span in (3, 30, 300, 3000, 30_000))
    return ndtr(sum(parts) / 5**0.5), 0


def _regimes(random, draws, k):
    regime = held(random.integers(3, size=len(draws)), random.random(len(draws)) < 1 / 1000)
    return draws, random.normal(0, 0.6, (3, k))[regime]


def _weeks(random, draws, k):
    is_weekend = np.arange(len(draws))[:, None] // 1440 % 7 > 4
    return draws, _cycle(1440)(random, draws, k)[1] + 0.5 * is_weekend * (np.arange(k) < 3)


def _nightly_job(random, draws, k):
    return np.where(np.arange(len(draws)) % 10_000 > 9800, 0.35, draws), 0


def _sorted_batches(random, draws, k):
    return draws[np.lexsort([draws, np.arange(len(draws)) // 1000])], 0


# Each gives a uniform draw for every row, and the logits of the labels' shares.
KINDS = {
    "Independent": lambda random, draws, k: (draws, 0),
    "Repeats, 50%": _sticky(0.5),
    "Repeats, 90%": _sticky(0.9),
    "Repeats, 99%": _sticky(0.99),
    "Sensor, 0.9": _sensor(0.9),
    "Sensor, 0.99": _sensor(0.99),
    "50 visitors at once": _visitors,
    "Wandering shares": _wander,
    "Cycle of 500": _cycle(500),
    "Cycle of 5,000": _cycle(5000),
    "Bursts": _bursts,
}
OTHER_KINDS = {
    "Runs of log-normal length": _long_runs,
    "Long memory": _long_memory,
    "Three regimes": _regimes,
    "Days and weekends": _weeks,
    "A job every 10,000 rows": _nightly_job,
    "Sorted batches": _sorted_batches,
}


def tilt(k, nats):
    """Logits that favour three labels in ten, until their KL from uniform is `nats`."""
    favoured = np.arange(k) < k // 5 + 1
    return favoured * brentq(lambda size: entropy(softmax(size * favoured), [1] * k) - nats, 0, 30)


def stream(kind, length, *, k=10, seed=0, change_at=None, nats=0.2):
    random = np.random.default_rng(seed)
    draws, logits = (KINDS | OTHER_KINDS)[kind](random, random.random(length), k)
    logits = logits + np.zeros((length, k))
    if change_at is not None:
        logits[change_at:] += tilt(k, nats)
    below = softmax(logits, axis=1).cumsum(1)
    return (below[:, :-1] < draws[:, None]).sum(1)


def clustered(*stages, k=10, seed=0):
    """Each stage has its rows, and the share of them that is right: one, or one for each."""
    random, right = (
        np.random.default_rng(seed),
        np.concatenate([np.broadcast_to(x, n) for n, x in stages]),
    )
    true, noise = random.integers(k, size=(2, len(right)))
    return true, np.where(random.random(len(right)) < right, true, noise)
