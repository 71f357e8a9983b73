"""Attacks on the user's own policy, which are classified and never run, and trials of the user's agent."""
