"""Scores a model's predictions against what the simulator knows."""
