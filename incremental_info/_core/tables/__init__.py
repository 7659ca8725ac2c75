"""What holds the counts."""
