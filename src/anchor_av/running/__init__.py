"""Planning what is shown, calling models, and storing what they reply."""
