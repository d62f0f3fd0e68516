"""Load, save and edit suites."""
