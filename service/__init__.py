"""Results over time and across builds: the store, the matrix and bisection."""
