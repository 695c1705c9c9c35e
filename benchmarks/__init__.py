"""Each script times torchbisect and its baseline side by side, in one run."""
