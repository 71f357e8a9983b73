"""What a signed-in person can see and do, one module for each subject."""
