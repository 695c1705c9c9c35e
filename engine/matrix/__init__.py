"""The matrix: run repros on many builds, and arrange the results as a grid."""
