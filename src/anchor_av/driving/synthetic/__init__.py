"""Rendered driving scenes, whose right action follows from what is visible."""
