"""What tells that a stream of labels has changed."""
