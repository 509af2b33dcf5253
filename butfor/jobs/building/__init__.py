"""Builds shards on one machine's workers."""
