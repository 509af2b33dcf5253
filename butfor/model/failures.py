"""Why a rollout is invalid. Shards store these codes, so they never change."""

from enum import IntEnum


class Failure(IntEnum):
    NONE = 0
    DIVERGED = 1
    DROPPED_CONTACTS = 2
    TUNNELLED = 3
    OVERLAP = 4
    REJOINED = 5
    BAD_VALUE = 6
    ENERGY_GAINED = 7
    ENERGY_LOST = 8
    SUNK = 9
    TOO_STIFF = 10
    STRUCK_ROW = 11
    TRIPPED = 12


NO_CULPRIT = -1
"""What is stored in the place of the body that a failure is laid to, if there is none or it is not known."""


_ADVICE = {
    Failure.DIVERGED: "the motion of {body} blew up; weaken the forces, or {shorten_steps}",
    Failure.DROPPED_CONTACTS: "the engine ran out of room for contacts; use fewer or simpler bodies",
    Failure.TUNNELLED: "{body} passed through another body; slow it, thicken the other, or {shorten_steps}",
    Failure.OVERLAP: "{body} was placed inside another body; move them apart, in the scene or in the arm",
    Failure.REJOINED: "a joint came back after it had let go; leave it broken, and its bodies absent, to the end",
    Failure.BAD_VALUE: "a force or a property left its range, such as a mass below zero; bound the equation or the arm",
    Failure.ENERGY_GAINED: "{body} gained energy that nothing supplied; {shorten_steps}",
    Failure.ENERGY_LOST: "{body} lost energy with no friction or damping to take it; {shorten_steps}",
    Failure.SUNK: "{body} sank into another body; lighten what presses on it, or {shorten_steps}",
    Failure.TOO_STIFF: "a spring or a damping force is too stiff for the mass of {body}; soften it, or {shorten_steps}",
    Failure.STRUCK_ROW: "PyBullet passes no impact along lively bodies that touch; part them, or use --engine mujoco",
    Failure.TRIPPED: "PyBullet tripped {body} on a seam between flush pieces; make them one, or use --engine mujoco",
}

_SUBSTEPS_FACTOR = 4


def advice(failure: Failure, body: str | None, substeps: int) -> str:
    """Return what went wrong, with the `body` if it is known, and what to change in a scene of so many `substeps`."""
    shorten_steps = f"take shorter steps with --set substeps={_SUBSTEPS_FACTOR * substeps}"
    return _ADVICE[failure].format(body=repr(body) if body else "a body", shorten_steps=shorten_steps)
