"""Finding objects by name, and following them through frames as masks."""
