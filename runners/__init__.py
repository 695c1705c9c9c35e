"""Run one repro on one build. This package knows no database and serves nothing."""
