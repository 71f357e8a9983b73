"""The morning report, as data that any front end can render."""
