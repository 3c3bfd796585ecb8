"""ANCHOR's own files, read and written."""
