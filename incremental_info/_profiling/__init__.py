"""What a column holds, and how it compares with a reference."""
