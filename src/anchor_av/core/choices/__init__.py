"""Reading which option a reply chose."""
