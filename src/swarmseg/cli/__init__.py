"""The `swarmseg` command: one module per job, each with a function named `command`."""
