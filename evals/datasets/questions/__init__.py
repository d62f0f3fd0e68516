"""A table of questions as cases, and back."""
