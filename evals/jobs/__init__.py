"""One trial, the schedule, and the job that runs a grid."""
