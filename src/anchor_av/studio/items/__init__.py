"""Edit question items in the studio."""
