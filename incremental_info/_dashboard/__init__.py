"""The page and its web server."""
