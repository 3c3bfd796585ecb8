"""Building items: the pipeline, curation, drafts of evidence, and synthetic clips."""
