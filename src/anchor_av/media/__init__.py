"""Probing, frames and sound, all on one clock: seconds from the start of the file."""
