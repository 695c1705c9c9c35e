"""Prepare the data that the templates show. Nothing here depends on an HTTP request."""
