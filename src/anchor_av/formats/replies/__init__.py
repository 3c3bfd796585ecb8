"""Replies that were made elsewhere."""
