"""The policy file, and the decision that it leads to. No ledger and no clock: both come in as facts."""
