"""Answers that were logged elsewhere, as an experiment to score and review. See docs/logs.md."""
