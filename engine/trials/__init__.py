"""Get a result: reuse a stored one if it is still valid, or run the repro and store it."""
