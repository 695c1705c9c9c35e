"""The lines rung: which changed lines of two builds make the difference."""
