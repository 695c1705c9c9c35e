"""Warm runs. `keeper` watches a `server`, which imports once and forks a `child` for each run."""
