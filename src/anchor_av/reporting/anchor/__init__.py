"""A run as ANCHOR's own tables and result files."""
