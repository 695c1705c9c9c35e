"""Make a repro small, while it still shows the same difference between two builds."""
