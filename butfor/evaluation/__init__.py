"""True effects, causal chains, trust labels, and scores for models."""
