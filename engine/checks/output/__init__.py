"""The output check: compare what a repro prints and writes on two builds, without its noise."""
