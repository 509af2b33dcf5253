"""The files of a dataset: its manifest, its shards and its assets."""
