"""A folder and a command as a repro: reading it, installing it, and running its tests."""
