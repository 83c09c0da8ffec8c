"""Checks of default fits on real experiments, and of their intervals. See `__main__`."""
