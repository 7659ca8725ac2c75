"""What several tests share, and the scripts that write their data."""
