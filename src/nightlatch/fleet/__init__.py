"""Tasks that are queued on one machine and run on whichever worker is free."""
