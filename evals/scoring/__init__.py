"""Scores for answers, trajectories and retrieval."""
