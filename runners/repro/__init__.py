"""A repro: its files, its header, and the corpus of them."""
