"""Run one repro on one build. This package has no database and no server."""
