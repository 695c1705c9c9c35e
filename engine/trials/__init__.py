"""What every search runs with: the session, its budget, stored runs, and trials on a pair."""
