"""The causal graph of a scene, and its text forms."""
