"""Scorers that any kind of suite can use."""
