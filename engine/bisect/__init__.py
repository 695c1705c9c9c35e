"""Bisection: find the release, nightly, commit and lines at which a repro changes.

Each of these levels is a rung, and each rung narrows the range that the one before it left.
"""
