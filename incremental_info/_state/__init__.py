"""Saving, loading and migrating."""
