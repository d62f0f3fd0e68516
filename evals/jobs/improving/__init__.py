"""Improve one of a cell's prompts from its failures. See docs/improve.md."""
