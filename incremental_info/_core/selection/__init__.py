"""The selectors' counts."""
