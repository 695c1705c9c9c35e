"""Reuse a stored result where it still holds, and else run the repro and store the result."""
