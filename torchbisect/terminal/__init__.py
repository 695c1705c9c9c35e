"""Grids, answers and progress for a terminal. Other people's text is never read as markup."""
