"""Follows a program's values to its calls without running it. Every language is read as a Python syntax tree."""
