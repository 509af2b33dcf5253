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


ADVICE = {
    Failure.DIVERGED: "the motion blew up; weaken the forces or raise the scene's substeps",
    Failure.DROPPED_CONTACTS: "the engine ran out of room for contacts; use fewer or simpler bodies",
    Failure.TUNNELLED: "a body passed through another; slow it, thicken the other or raise the scene's substeps",
    Failure.OVERLAP: "bodies were placed inside each other; move them apart, in the scene or in the arm",
    Failure.REJOINED: "a joint came back after it had let go; leave it broken, and its bodies absent, to the end",
    Failure.BAD_VALUE: "a force or a property left its range, such as a mass below zero; bound the equation or the arm",
}
