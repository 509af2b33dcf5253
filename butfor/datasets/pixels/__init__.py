"""Pixels of stored rollouts: drawn on demand, encoded for shards, or written as video."""
