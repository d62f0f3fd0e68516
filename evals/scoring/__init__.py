"""Scorers that any kind of suite can use, one a file."""
