"""Checks on generated code, and the sandbox that runs it."""
