"""Carrying out runs: the order, the checks before spending, and the lanes."""
