"""Results in and out, as files and traces."""
