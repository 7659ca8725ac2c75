"""Exact sums, ids for labels, and windows."""
