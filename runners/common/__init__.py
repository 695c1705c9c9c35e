"""Code that every other folder uses: errors, settings, locks, progress and child processes."""
