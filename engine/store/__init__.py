"""Tables, queries and migrations. Nothing here depends on SQLite being the database."""
