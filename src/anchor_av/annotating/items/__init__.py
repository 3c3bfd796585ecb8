"""Items as the documents of a workspace."""
