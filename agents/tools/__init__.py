"""What agents work with, one folder for each toolbox."""
