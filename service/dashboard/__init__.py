"""The web dashboard. `views` prepares the data, `templates` renders it, `routes` serves it."""
