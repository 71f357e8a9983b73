"""Checks on the checks: whether the record, the observers, the gates and the policy still mean something."""
