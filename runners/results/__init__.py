"""The result of one run, and how it is derived from the way the command ended."""
