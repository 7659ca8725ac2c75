"""Files and pipes as blocks of columns."""
