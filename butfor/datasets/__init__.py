"""The format of a dataset, and how it is written and read."""
