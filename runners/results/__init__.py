"""The result of one run, and how it is made from the way in which a command ended."""
