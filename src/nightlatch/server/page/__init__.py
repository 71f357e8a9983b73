"""The review page. It renders the report and calls what the commands call, and holds no rule itself."""
