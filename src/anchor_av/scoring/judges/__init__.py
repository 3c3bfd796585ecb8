"""Ask judges, read their verdicts, and try them on planted faults."""
