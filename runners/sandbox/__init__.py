"""Plan the sandbox of a run on this machine. `probe/sandbox` carries the plan out."""
