"""Find a way to keep a repro working on the bad build, other than a pin."""
