"""What waits for a person: requests, their cards, grants, and word back to the agent."""
