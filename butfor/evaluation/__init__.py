"""Answers drawn from a finished dataset."""
