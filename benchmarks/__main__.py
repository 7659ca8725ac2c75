"""Prints the figures of the performance page: python -m benchmarks [section ...]."""

import argparse
import importlib
import sys

from tests.helpers.freshness import stale_modules

SECTIONS = {
    "targets": [
        "per_sample.targets",
        "bulk.targets",
        "processes.targets",
        "selection.targets",
        "feeding.targets",
        "feeding.short_batches",
        "calibration.targets",
        "groups.targets",
        "features.targets",
        "past.targets",
        "serve.targets",
        "serve.short_batches",
    ],
    "ordinary": ["per_sample.ordinary", "bulk.ordinary"],
    "growth": ["growth.run", "awkward_files.run", "past.growth", "serve.growth"],
    "soak": ["soak.run"],
    "scorecard": ["scorecard.run"],
    "ranking": ["features.ranking"],
    "alarms": ["real_alarms.simulated", "real_alarms.flights", "alarms.run"],
    "chance": ["chance.run", "sessions.run"],
    "calibration": ["calibration.run"],
    "monitor": ["monitor.run"],
    "spark": ["spark.run"],
    "chart": ["chart.run"],
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sections", nargs="*", metavar="section", help=", ".join(SECTIONS))
sections = parser.parse_args().sections or ["targets"]
if unknown := set(sections) - set(SECTIONS):
    parser.error(f"unknown section {unknown.pop()}; choose from {', '.join(SECTIONS)}")
if stale := stale_modules():
    sys.exit(f"The compiled core is older than its source ({stale}): run `make build`.")
for section in sections:
    for part in SECTIONS[section]:
        module, function = part.split(".")
        getattr(importlib.import_module(f"benchmarks.{module}"), function)()
