"""Datasets on disk: the format, its writer and its readers."""
