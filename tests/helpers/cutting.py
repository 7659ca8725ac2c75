"""Feeds a monitor whole, or in odd pieces with restarts between them."""

import numpy as np
import pytest

from incremental_info.monitor import Monitor


def fed(true, pred, *, t=None, w=None, columns=None, cuts=(), **settings):
    monitor = Monitor(labelled=true is not None, **settings)
    for number, part in enumerate(np.split(np.arange(len(pred)), cuts)):
        own = [None if each is None else np.asarray(each)[part] for each in (true, pred, w, t)]
        monitor.update_many(
            *own, features={x: np.asarray(y)[part] for x, y in (columns or {}).items()}
        )
        if number % 5:
            monitor.events()  # Or short batches would wait, and be counted as one.
        monitor = Monitor.from_bytes(monitor.to_bytes()) if number % 3 == 1 else monitor
    return monitor


def odd_cuts(rows):
    return np.unique([1, 7, 199, 201, *np.random.default_rng(0).integers(rows, size=25)])


def told(monitor, *kinds):
    return [event for event in monitor.events() if event["kind"] in kinds]


def concerns(monitor):
    return [concern["kind"] for concern in monitor.snapshot()["verdict"]["concerns"]]


def roughly(value):
    """Sums of floats may differ in their last bits with the order of their terms."""
    if isinstance(value, dict):
        return {key: roughly(each) for key, each in value.items()}
    if isinstance(value, list):
        return [*map(roughly, value)]
    return pytest.approx(value, rel=1e-6, abs=1e-9) if isinstance(value, float) else value


def results(monitor):
    """All that must follow from the rows alone."""
    events = [(event["row"], event["kind"], event["text"]) for event in monitor.events()]
    return [lasting(monitor), events, monitor.explain(0, 4e9), monitor.history()]


BY_THE_WALL_CLOCK = {"rate", "age", "silence", "status"}


def lasting(monitor):
    return {key: x for key, x in monitor.snapshot().items() if key not in BY_THE_WALL_CLOCK}
