"""Read and edit Python code: its names, its arguments and its text."""
