"""Which builds exist, where their wheels are, and what commit each was made from."""
