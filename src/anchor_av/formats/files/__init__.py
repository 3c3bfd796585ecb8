"""Files as records, whatever their kind and encoding, before any reader sees them."""
