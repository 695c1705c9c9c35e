"""The output check: compare what a repro prints on two builds, without its noise."""
