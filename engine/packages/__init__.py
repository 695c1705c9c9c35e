"""From two environments to the packages whose move makes the difference."""
