"""Read-only access to a database."""
