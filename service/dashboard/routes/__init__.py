"""The dashboard's routes, with one module for each kind of page."""
