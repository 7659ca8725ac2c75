"""A monitored stream: which rows count, what is kept about them, and what is reported."""
