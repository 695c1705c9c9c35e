"""The Docker runner. It hands the engine streams and never paths, so it works from a container."""
