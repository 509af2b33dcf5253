"""What the author of a scene calls."""
