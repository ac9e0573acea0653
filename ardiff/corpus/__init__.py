"""Data sets, and their preparation into splits."""
