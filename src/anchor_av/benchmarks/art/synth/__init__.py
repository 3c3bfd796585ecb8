"""Generate new items for ART's tasks from a bank of recordings."""
