"""Reads bash, and follows it as far as can be done without running it."""
