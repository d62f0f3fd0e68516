"""Serving a room: who may do what, lent keys and the shared board."""
