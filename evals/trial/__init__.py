"""One trial: the turn loop and its scores. It knows no store."""
