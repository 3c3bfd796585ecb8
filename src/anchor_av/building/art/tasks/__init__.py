"""The templates, by what they are made from."""
