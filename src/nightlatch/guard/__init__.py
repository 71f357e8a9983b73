"""The one path that every call takes, the person's side of it, and the Python API."""
