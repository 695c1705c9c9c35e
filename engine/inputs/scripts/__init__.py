"""Make a script that calls a test, for the code of a report and for a test of a project."""
