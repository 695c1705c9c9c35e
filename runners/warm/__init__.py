"""Warm runs: which scripts may have one, and the servers that give them."""
