"""What every trial runs on: its clock, context, trace and events."""
