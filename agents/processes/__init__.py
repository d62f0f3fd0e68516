"""Processes for users' code. What a child imports from here needs only the standard library of Python 3.10."""
