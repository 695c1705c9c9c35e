"""What a failure was, with its noise removed, and whether two are the same bug."""
