"""One trial, the scheduler and the worker process."""
