"""What reads a number from the counts."""
