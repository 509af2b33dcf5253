"""Turns a scene, its noise and its arms into rollouts."""
