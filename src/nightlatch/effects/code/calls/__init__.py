"""What library calls do, in terms that the languages share. Each language lists its own names for them."""
