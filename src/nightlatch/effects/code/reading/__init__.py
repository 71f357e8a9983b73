"""Follows a program's values to its calls. Every language is read as a Python syntax tree."""
