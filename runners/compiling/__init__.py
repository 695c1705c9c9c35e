"""Compile a wheel for a package that has none."""
