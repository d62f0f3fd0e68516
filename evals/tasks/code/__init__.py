"""Functions to write."""
