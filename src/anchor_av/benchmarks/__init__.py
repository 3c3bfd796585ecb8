"""The benchmarks: a file or a folder for each, in the form that `base.py` defines."""
