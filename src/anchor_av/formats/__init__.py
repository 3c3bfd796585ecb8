"""Reading data files as native items, and writing them."""
