"""Keep a team's edits to a data set, with every version."""
