"""Conversations with several cells side by side."""
