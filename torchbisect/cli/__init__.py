"""The command line: it reads arguments, calls the service, and prints."""
