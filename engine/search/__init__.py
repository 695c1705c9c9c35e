"""The search algorithms: for the first bad build, and for the smallest set of hunks. No I/O."""
