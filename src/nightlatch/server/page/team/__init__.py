"""A team's way in. Whatever a session needs is in the ledger, so any server can answer any request."""
