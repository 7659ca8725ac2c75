"""Watches a stream of predictions: scores, drift and alarms, on a page and for Prometheus."""

from incremental_info.monitor._collector import Collector
from incremental_info.monitor._monitor import Monitor

__all__ = ["Collector", "Monitor"]
