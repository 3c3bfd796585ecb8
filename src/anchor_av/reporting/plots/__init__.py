"""Plots of a report's tables."""
