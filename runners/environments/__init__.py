"""Resolve a build and a repro's requirements to pinned wheels, and install them in the cache."""
