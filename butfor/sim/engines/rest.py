"""The thresholds below which a body may be put to sleep."""

STILL_SPEED = 1e-4
"""No point of a nearly still body moves faster than this, in m/s."""

STILL_GAIN = 1e-5
"""Nor does its speed grow faster than this, in m/s²."""

STILL_STEPS = 12
"""An island sleeps after this many nearly still steps in a row, at the earliest."""
