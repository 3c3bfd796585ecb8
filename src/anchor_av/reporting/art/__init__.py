"""ART's tables and plots."""
