"""Where `label_trust` finds a stored experiment."""

from butfor.jobs.planning.stored_experiment import runnable_experiment

__all__ = ["runnable_experiment"]
