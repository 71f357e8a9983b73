"""Unattended tasks: workflows, their state machine, and the runner that proves "done"."""
