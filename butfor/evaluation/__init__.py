"""True effects, scores for models, and pictures for people."""
