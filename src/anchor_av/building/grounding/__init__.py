"""ANCHOR's anchor stage: drafts of timed evidence, with boxes, for people to refine."""
