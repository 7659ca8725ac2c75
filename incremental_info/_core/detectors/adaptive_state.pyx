# cython: boundscheck=True
"""An adaptive detector's whole state as plain values, and back. Callers hold its guard."""

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from .adaptive cimport DISPERSIONS, RECENT, STATISTICS, Adaptive, Dispersions
from .quick cimport LONGEST_SPAN, SPANS, remember
from .scales cimport SCALES
from .tail cimport KEPT, Tail

import numpy as np


cdef int require(bint condition) except -1:
    if not condition:
        raise ValueError("impossible counts")
    return 0


cdef bytes packed(float* values, int64_t count):
    return np.frombuffer((<char*>values)[:count * sizeof(float)], "f4").astype("<f4").tobytes()


cdef int unpack(data, float* values, int most) except -1:
    """Gives how many there were."""
    numbers = np.frombuffer(data, "<f4").astype("f4")
    require(len(numbers) <= most and ((numbers >= 0) & (numbers < np.inf)).all())
    cdef bytes native = numbers.tobytes()
    memcpy(values, <char*>native, len(native))
    return len(numbers)


cdef tuple export_tail(Tail* tail):
    counters = tail.stretch, tail.pending, tail.seen
    return packed(tail.peaks, tail.count), counters, (tail.highest, tail.limit, tail.typical)


cdef int import_tail(Tail* tail, state) except -1:
    peaks, (stretch, pending, seen), (highest, limit, typical) = state
    require(0 <= pending < stretch < 2**20 and 0 <= seen < 2**62)
    require(0 <= highest < 1e30 and limit >= 0 and 0 <= typical < 1e30)
    tail.count = unpack(peaks, tail.peaks, KEPT - 1)
    tail.stretch, tail.pending, tail.seen = stretch, pending, seen
    tail.highest, tail.limit, tail.typical = highest, limit, typical
    return 0


cdef tuple export_dispersions(Dispersions* kept):
    return kept.seen, kept.labels, packed(kept.values, min(kept.seen, <int64_t>DISPERSIONS))


cdef int import_dispersions(Dispersions* kept, state) except -1:
    seen, labels, values = state
    require(0 <= seen < 2**62 and 0 <= labels < 2**20)
    require(unpack(values, kept.values, DISPERSIONS) == min(seen, <int>DISPERSIONS))
    kept.seen, kept.labels = seen, labels
    return 0


cdef list checked_ids(data, count, int32_t labels):
    ids = np.frombuffer(data, "<u2")
    require(len(ids) == count and (ids < labels).all())
    return ids.tolist()


cdef dict export_quick(Adaptive detector):
    cdef int64_t seen = detector.quick.seen, first = max(0, seen - LONGEST_SPAN), place
    ids = [detector.quick.recent[place % LONGEST_SPAN] for place in range(first, seen)]
    return {
        "seen": seen,
        "recent": np.array(ids, "<u2").tobytes(),
        "counts": [detector.labels.slots[id].tally.term for id in range(detector.labels.live)],
        "sums": (packed(detector.quick.small, SPANS), packed(detector.quick.large, SPANS)),
    }


cdef int import_quick(Adaptive detector, state) except -1:
    """The counts within the spans follow from the recent samples."""
    cdef int32_t id
    seen = state["seen"]
    require(0 <= seen <= detector._seen)
    ids = checked_ids(state["recent"], min(seen, <int>LONGEST_SPAN), detector.labels.live)
    for id in ids:
        remember(&detector.quick, detector.labels.slots, id)
    for place, id in enumerate(ids, seen - len(ids)):
        detector.quick.recent[place % LONGEST_SPAN] = id
    detector.quick.seen = seen
    for id, count in zip(range(detector.labels.live), state["counts"], strict=True):
        require(count == 0 or 1 <= count <= seen)
        detector.labels.slots[id].tally.term = count
    unpack(state["sums"][0], detector.quick.small, SPANS)
    return unpack(state["sums"][1], detector.quick.large, SPANS)


def export_state(Adaptive detector not None):
    cdef int place
    by_scale = [detector.scale_alarmed_at[place] for place in range(SCALES)]
    return {
        "seen": detector._seen,
        "moments": (detector.alarmed_at, detector.quiet_since, *by_scale),
        "quiet_needed": detector.quiet_needed,
        "evictions": (detector.evictions, detector.dice),
        "flags": (detector.alarmed, detector.skips_repeats),
        "sums": (detector.settling_sum, detector.samples, detector.repeats, detector.chances),
        "labels": list(detector.labels.objects),
        "last_seen": [
            detector.labels.slots[place].tally.count.whole for place in range(detector.labels.live)
        ],
        "recent": detector._recent_ids().astype("<u2").tobytes(),
        "scales": detector.scales.export(),
        "tails": [
            export_tail(&detector.tails[place // STATISTICS][place % STATISTICS])
            for place in range(STATISTICS * SCALES)
        ],
        "dispersions": [export_dispersions(&detector.dispersions[at]) for at in range(SCALES)],
        "quick": export_quick(detector),
    }


def import_state(Adaptive detector not None, state):
    """Fill a fresh detector, trusting nothing."""
    cdef int32_t id
    cdef int place
    seen, labels, moments = state["seen"], state["labels"], state["moments"]
    require(0 <= min(moments) and max(moments) <= seen < 2**62 and np.isfinite(state["sums"]).all())
    require(0 <= state["evictions"][0] <= seen and 0 < state["quiet_needed"] < 2**60)
    ids = checked_ids(state["recent"], min(seen, <int>RECENT), len(labels))
    detector.scales.restore(state["scales"], len(labels))
    for label, last in zip(labels, state["last_seen"], strict=True):
        id = detector.labels.find(label, True)
        detector.labels.slots[id].tally.count.whole = last
    require(detector.labels.live == len(labels))
    detector._seen, detector.alarmed_at, detector.quiet_since = seen, moments[0], moments[1]
    detector.scale_alarmed_at = moments[2:]
    detector.quiet_needed = state["quiet_needed"]
    detector.evictions, detector.dice = state["evictions"]
    detector.alarmed, detector.skips_repeats = state["flags"]
    detector.settling_sum, detector.samples, detector.repeats, detector.chances = state["sums"]
    for sample, id in enumerate(ids, seen - len(ids)):
        detector.recent[<uint64_t>sample % RECENT] = id
    for place, saved in zip(range(STATISTICS * SCALES), state["tails"], strict=True):
        import_tail(&detector.tails[place // STATISTICS][place % STATISTICS], saved)
    for place, saved in zip(range(SCALES), state["dispersions"], strict=True):
        import_dispersions(&detector.dispersions[place], saved)
    import_quick(detector, state["quick"])
