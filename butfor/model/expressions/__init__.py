"""Expressions: the trees that authors build, the flat programs that are stored, and their operations."""
