"""The steps from a repro and a version to a result: list builds, plan a run, execute it."""
