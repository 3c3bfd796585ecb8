"""Edit driving frames in the studio."""
