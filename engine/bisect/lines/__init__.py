"""The lines rung: find which of the lines that differ between two builds cause the change.

A hunk is one changed statement, or a few neighbouring ones. A hybrid is one build, the host, with
some hunks copied from the other build, the donor. Hunks flip the repro if the hybrid behaves like
the donor. The smallest set that does so is reported as the guilty lines.
"""
