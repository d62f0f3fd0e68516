"""Statistics and the decision: numbers in, numbers out."""
