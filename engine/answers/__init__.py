"""Grids and bisections as files: JUnit XML and Markdown."""
