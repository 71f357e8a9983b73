"""What git commands do."""
