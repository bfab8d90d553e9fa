"""What the core and a format expect of each other."""
