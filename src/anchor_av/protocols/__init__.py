"""One module per protocol: what is asked, and how the media is sampled."""
