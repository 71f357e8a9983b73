"""Where a path really leads, and what reading, changing or deleting it would cost."""
