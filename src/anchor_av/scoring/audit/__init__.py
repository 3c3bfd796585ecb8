"""The audit: testing a reply's own citations by taking them away."""
