"""The checks, which judge results, and the changes that they find between builds."""
