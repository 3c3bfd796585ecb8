"""What a chain is worth: grounding, meaning and trajectory, frame by frame and pooled."""
