"""The stream's history, incidents and events."""
