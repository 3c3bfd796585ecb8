"""Driving: AnchorReasoning's data, annotation tools, metrics and training."""
