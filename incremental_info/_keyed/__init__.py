"""Counts by segment and version: the live table, and its snapshot."""
