"""Evaluates a scene's equations for a batch of rollouts, and turns their values into an engine's inputs."""
