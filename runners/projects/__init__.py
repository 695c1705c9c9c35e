"""Treat a project's folder and a command as a repro: read it, install it, and run its tests."""
