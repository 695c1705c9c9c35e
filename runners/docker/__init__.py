"""The Docker runner. It sends the engine streams, not paths, so it also works in a container."""
