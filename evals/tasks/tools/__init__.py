"""Requests met by choosing among tools."""
