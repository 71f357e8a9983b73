"""A sample project, and a scripted agent that spends a night on it."""
