"""Whether one model is better than another, and by how much."""
