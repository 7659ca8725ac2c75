"""The measures, how sure they are, and what is to blame for them."""
