"""For each language: its command line, its syntax, and what the calls of its libraries do."""
