"""Items for the nine tasks of ART: a spoken question, recordings, and an answer of Yes or No."""
