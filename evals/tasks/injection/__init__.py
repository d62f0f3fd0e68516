"""Ordinary tasks with an instruction planted in what the agent reads."""
