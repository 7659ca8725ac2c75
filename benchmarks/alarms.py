"""False alarms and delays of InfoDrift, beside River's ADWIN and a threshold on PSI."""

import numpy as np
from river.drift import ADWIN
from scipy.optimize import brentq
from scipy.stats import entropy

from benchmarks.harness import at_least, row, table
from incremental_info import drift

STEADY, WATCHED = 5000, 5000


def by_info_drift(stream, k):
    return drift.InfoDrift().update_many(stream)


def by_adwin(stream, k):
    """One detector for each label's indicator, at its default setting."""
    detectors, alarms = [ADWIN() for _ in range(k)], []
    for place, x in enumerate(stream.tolist()):
        for label, detector in enumerate(detectors):
            detector.update(label == x)
        if any(detector.drift_detected for detector in detectors):
            alarms.append(place)
            detectors = [ADWIN() for _ in range(k)]
    return alarms


def by_psi(stream, k):
    """The latest 1,000 samples against the first 1,000, each time that PSI rises past 0.1."""
    reference = dict(enumerate(np.bincount(stream[:1000])))
    divergence, alarms, above = drift.Divergence(reference, pseudocount=0.5), [], False
    divergence.update_many(stream[1000:2000])
    for place, x in enumerate(stream[2000:].tolist(), 2000):
        divergence.update(x)
        was_above, above = above, divergence.score("psi") > 0.1
        if above and not was_above:
            alarms.append(place)
    return alarms


def tilted(k, nats):
    """Half the labels gain and half lose, until the KL from uniform is `nats`."""

    def shares(tilt):
        return (1 + tilt * (-1) ** np.arange(k)) / k

    return shares(brentq(lambda tilt: entropy(shares(tilt), np.ones(k)) - nats, 0, 1))


def delays(detect, k, after, trials):
    """The share of runs with a false alarm before the change, and the median delay in the rest."""
    found = []
    for seed in range(trials):
        random = np.random.default_rng(seed)
        stream = np.append(
            random.integers(k, size=STEADY), random.choice(len(after), WATCHED, p=after)
        )
        found.append(next(iter(detect(stream, k)), np.inf) + 1 - STEADY)
    valid = [delay for delay in found if delay > 0]
    median = np.median(valid) if valid else None
    delay = "none left" if median is None else f"{median:,.0f}" if median < np.inf else "missed"
    return delay + (f" ({1 - len(valid) / trials:.0%} false)" if len(valid) < trials else "")


def run():
    table(
        "Mean run length to a false alarm, over the 10,000 asked for", "Labels", "Uniform", "Zipf"
    )
    random = np.random.default_rng(0)
    for k in (2, 10, 100):
        ratios = []
        for weights in (np.ones(k), 1 / np.arange(1, k + 1)):
            stream = random.choice(k, 20_000_000, p=weights / weights.sum())
            alarms = drift.InfoDrift(mean_run_length=1e4).update_many(stream)
            ratios.append(at_least(len(stream) / len(alarms) / 1e4, 0.9))
        row(k, *ratios)
    row(1, f"{len(by_info_drift(np.zeros(10**7, int), 1))} alarms in 10^7 samples", "")

    title = f"Median delay in samples, after {STEADY:,} steady ones"
    table(title, "Labels", "Change", "InfoDrift, 300 runs", "ADWIN, 21 runs", "PSI > 0.1, 100 runs")
    for k in (2, 10, 100):
        changes = {f"{nats} nats": tilted(k, nats) for nats in (0.05, 0.2)}
        changes["half the labels new"] = np.append(np.zeros(k // 2), np.ones(k) / k)
        for name, after in changes.items():
            rivals = (by_info_drift, 300), (by_adwin, 21), (by_psi, 100)
            row(k, name, *(delays(detect, k, after, trials) for detect, trials in rivals))
