"""Driving frames as the documents of a studio's workspace."""
