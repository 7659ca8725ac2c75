"""One update and one read after every sample."""

from datetime import datetime, timedelta
from itertools import count, cycle, islice

import numpy as np
import river.metrics
import river.utils

import incremental_info as ii
from benchmarks.harness import at_least, at_most, best_times, duration, row, table
from incremental_info import drift, metrics
from tests.helpers.streams import agreeing

SAMPLES = 20_000
NMI = metrics.NormalizedMutualInfo


class Empty:
    def update(self, y_true, y_pred=None, w=1.0, t=None):
        pass

    def get(self):
        pass

    def score(self, measure):
        pass


def own_copy(loop):
    """Python specialises a call for the class that it last saw, so each gets its own code."""
    return type(loop)(loop.__code__.replace(), loop.__globals__)


def scored(metric, pairs):
    for true, pred in pairs:
        metric.update(true, pred)
        metric.get()


def weighted(metric, pairs):
    for true, pred in pairs:
        metric.update(true, pred, 0.3)
        metric.get()


def timed(metric, pairs):
    for (true, pred), t in zip(pairs, metric.times, strict=False):
        metric.update(true, pred, t=t)
        metric.get()


def diverged(metric, pairs):
    for true, _ in pairs:
        metric.update(true)
        metric.score("kl")


def detected(metric, pairs):
    for true, _ in pairs:
        metric.update(true)


def pairs_of(k, spell=int, count=SAMPLES):
    return [(spell(true), spell(pred)) for true, pred in zip(*agreeing(count, k), strict=True)]


def costs(metric, pairs, loop=scored, peer=None, floor=None):
    """Seconds a sample: ours, the floor's and, if there is one, the peer's."""
    floor = floor or Empty()
    ours, empty = own_copy(loop), own_copy(loop)
    works = [lambda: ours(metric, pairs), lambda: empty(floor, pairs)]
    times = [each / len(pairs) for each in best_times(*works, seconds=0.6)]
    if peer is not None:
        for pair in pairs[:5000]:
            peer.update(*pair)
        rest = cycle(pairs[5000:])
        times += [best_times(lambda: scored(peer, islice(rest, 2)), seconds=0.3)[0] / 2]
    return times


def report(name, times, target=None, peer_target=None):
    ours, floor, *peer = times
    beside = [duration(peer[0]), at_least(peer[0] / ours, peer_target)] if peer else ["", ""]
    row(name, duration(ours), at_most(ours / floor, target), *beside)


def in_time_window(spell):
    """With 100,000 held, on a clock that runs on from round to round."""
    metric, floor = NMI(window=ii.Sliding(timedelta(seconds=100_000))), Empty()
    metric.times, floor.times = spell(), spell()
    metric.update_many(*agreeing(100_000, 10), t=list(islice(metric.times, 100_000)))
    return costs(metric, pairs_of(10), timed, floor=floor)


def heading(title):
    table(title, "Work", "A sample", "Over empty calls", "River", "Times as fast")


def targets():
    heading("Update and read")
    for k in (10, 100, 1000):
        pairs = pairs_of(k, count=max(SAMPLES, 200 * k))
        for name in ("NormalizedMutualInfo", "VBeta", "Homogeneity", "MutualInfo", "AdjustedRand"):
            peer = getattr(river.metrics, name)() if k < 1000 or name == NMI.__name__ else None
            times = costs(getattr(metrics, name)(), pairs, peer=peer)
            wanted = 1000 if (k, name) == (10, NMI.__name__) else None
            report(f"{name}, k = {k:,}", times, 3 if k < 1000 else 5, wanted)
    for k in (10, 1000):
        pairs = pairs_of(k, count=max(SAMPLES, 200 * k))
        for name in ("PairF1", "BCubedPrecision", "BCubedF1", "GroupingAccuracy"):
            report(f"{name}, k = {k:,}", costs(getattr(metrics, name)(), pairs), 5)
    pairs, window = pairs_of(10), ii.Sliding(1000)
    report("Q0, k = 10", costs(metrics.Q0(), pairs), 5)
    peer = river.utils.Rolling(river.metrics.NormalizedMutualInfo, 1000)
    report("NMI in Sliding(1000)", costs(NMI(window=window), pairs, peer=peer), 3)
    report("NMI with Fading(500)", costs(NMI(window=ii.Fading(500)), pairs), 5)
    report("NMI by time, 100,000 held", in_time_window(lambda: count(1.7e9)), 10)
    peer = river.utils.Rolling(river.metrics.AdjustedMutualInfo, 1000)
    ami = metrics.AdjustedMutualInfo(window=window)
    report("AMI in Sliding(1000)", costs(ami, pairs, peer=peer), peer_target=100)
    divergence = drift.Divergence(dict.fromkeys(range(10), 1))
    report("KL in Sliding(1000)", costs(divergence, pairs, diverged), 5)
    report("InfoDrift.update, over one empty call", costs(drift.InfoDrift(), pairs, detected), 3)
    report("AdaptiveDrift.update, the same", costs(drift.AdaptiveDrift(), pairs, detected), 4)


def ordinary():
    heading("Other labels and uses (NMI at k = 10 unless named)")
    for name, spell in {
        "Strings": lambda n: f"cluster {n}",
        "NumPy integers": np.int64,
        "NumPy strings": lambda n: np.str_(n),
        "Floats": float,
        "Widely spaced ids": lambda n: int(n) * 10**14 - 7,
        "Tuples": lambda n: (int(n), "a"),
    }.items():
        report(name, costs(NMI(), pairs_of(10, spell)))
    pairs = pairs_of(10)
    report("A fractional weight", costs(NMI(), pairs, weighted))
    start, second = datetime(2024, 1, 1), timedelta(seconds=1)
    report("By time, as datetimes", in_time_window(lambda: (start + n * second for n in count())))
    jumbled = in_time_window(lambda: (1.7e9 + n - n * 7919 % 5000 for n in count()))
    report("By time, out of order", jumbled)
    ten = ["nmi", "homogeneity", "completeness", "v_measure", "ari", "rand", "q0", "purity"]
    report("Report of ten", costs(metrics.Report([*ten, "mutual_info", "joint_entropy"]), pairs), 8)
    report("AMI, no window", costs(metrics.AdjustedMutualInfo(), pairs))
    report("A million labels a side", costs(NMI(), pairs_of(10**6, count=2 * 10**6)))
