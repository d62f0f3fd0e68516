"""What a user chooses and what a run leaves behind, as plain records."""
