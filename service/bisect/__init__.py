"""Narrow a change down, rung by rung."""
