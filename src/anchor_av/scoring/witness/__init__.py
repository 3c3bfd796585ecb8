"""The witness: a second model that is shown only what a reply cited."""
