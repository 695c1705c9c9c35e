"""Print grids, answers and progress in a terminal. Untrusted text is never parsed as markup."""
