"""Where bytes come from, and where to resume."""
