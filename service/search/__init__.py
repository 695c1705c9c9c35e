"""The search algorithms. They do no I/O."""
