"""The batch runner, the schedules, the ledger and each kind of job."""
