"""Saving what an action may destroy, and putting it back."""
