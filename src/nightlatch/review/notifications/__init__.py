"""Notifications and traces. They follow the ledger from a process of their own."""
