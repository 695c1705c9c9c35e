"""The release and nightly rungs, the pin, and whether a later release has the fix."""
