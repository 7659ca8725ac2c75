"""The tests that decide whether a model has become worse, and when and where that began."""
