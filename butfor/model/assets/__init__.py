"""Mesh and robot files, read into plain data."""
