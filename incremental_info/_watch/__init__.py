"""Runs a source into a monitor."""
