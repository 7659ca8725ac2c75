"""Callers' values as checked columns."""
