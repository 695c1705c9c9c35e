"""Run repros on many builds, and lay the results out as a grid."""
