"""Checks a dataset: the integrity of its files, its guarantees, and a sample that is simulated again."""
