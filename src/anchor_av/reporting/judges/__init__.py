"""Tables about the judges."""
