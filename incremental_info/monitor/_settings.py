"""What follows from a monitor's settings, which are kept as plain values."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

from incremental_info._measures.registry import PAIR_MEASURES, Measure, find_measures

Settings = Mapping[str, Any]

# Without a choice of measures, the curves are of these, which cost O(1) to read.
_DRAWN = ["nmi", "homogeneity", "completeness", "ari"]


def watched_by(settings: Settings) -> list[tuple[str, ...]]:
    """Each column whose drift is watched, and the two columns of each relation."""
    return [(settings["prediction"],), *zip(settings["drift"]), *settings["relations"]]


def feature_names(settings: Settings) -> tuple[str, ...]:
    """The columns that a row brings beside its labels."""
    names = dict.fromkeys(name for sources in watched_by(settings) for name in sources)
    return tuple(name for name in names if name != settings["prediction"])


def measures_drawn(settings: Settings) -> list[Measure]:
    names = dict.fromkeys(settings["measures"] or _DRAWN) if settings["labelled"] else ()
    fades = settings["window"] and settings["window"]["kind"] == "fading"
    return [
        each for each in find_measures(PAIR_MEASURES, names) if not (fades and each.needs_whole)
    ]


def curves_of(settings: Settings) -> dict[Hashable, float]:
    """Each curve in order, under all that defines it, with the nats in its unit."""
    nats, curves = math.log(settings["base"]), dict[Hashable, float]()
    for measure in measures_drawn(settings):
        option = None if measure.option in (None, "base") else settings[measure.option]
        curves[measure.name, option] = nats if measure.option == "base" else 1
    curves["cluster entropy"] = nats
    for sources in watched_by(settings):
        curves[sources, *map(settings["kinds"].get, sources)] = nats
    return curves
