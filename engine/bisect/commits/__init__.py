"""The commit rung, its suspects and their pull requests."""
