"""People at work on a data set: edits and their history, the queue, reviews."""
