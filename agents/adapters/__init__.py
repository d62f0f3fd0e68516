"""Make an Agent of whatever the user has, and put a question to it."""
