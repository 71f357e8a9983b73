"""Long-lived processes: the daemon that answers hooks."""
