"""Conversations that change things: a user, fresh state for each trial, and a check of what was done."""
