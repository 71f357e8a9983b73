"""The words that every other layer shares. Imports nothing else of ours."""
