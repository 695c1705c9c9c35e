"""Turn a report, a notebook or a transcript into a repro, without running or installing it."""
