"""What the templates are given. Nothing here knows of a request."""
