"""Stage drivers, one file each, and the arm that enforces their safety limits."""
