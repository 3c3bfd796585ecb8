"""Tools that fill in what people leave out of an annotation, and flag what they cannot."""
