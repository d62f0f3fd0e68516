"""The one process that loads models and does jobs for the app."""
