"""Warm runs, which fork from a server that has already imported torch."""
