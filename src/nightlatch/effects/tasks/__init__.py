"""Task runners, whose tasks are read as the shell text they come to."""
