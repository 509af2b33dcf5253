"""One HTML page about a dataset, which needs no other file, no network and no script."""
