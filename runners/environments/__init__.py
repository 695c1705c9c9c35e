"""From a build and a repro's requirements to pinned wheels, and on to files in the cache."""
