"""The training curriculum. Planning a run imports no torch."""
