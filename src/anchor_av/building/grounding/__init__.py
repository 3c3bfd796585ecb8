"""Drafting timed evidence with boxes for people to refine, as in ANCHOR's anchor stage."""
