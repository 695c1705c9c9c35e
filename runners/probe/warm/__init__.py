"""Warm runs. `supervisor` watches a `server`, which imports once and forks a `child` per run."""
