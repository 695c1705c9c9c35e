"""Commits between two builds, from git or from GitHub's API."""
