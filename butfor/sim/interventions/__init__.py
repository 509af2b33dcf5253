"""What an intervention means: when it acts, which equation it replaces, and how it sets state."""
