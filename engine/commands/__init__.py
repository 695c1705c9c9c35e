"""One function for each command. Every front end calls these."""
