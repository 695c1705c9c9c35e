"""Record what a run prints and writes. This is the supervisor's part, inside the sandbox."""
