"""The records that Python and compiled code share. Each world has one `WORK` record, which points to the rest."""

from butfor.compiled.kernels import routine
from butfor.compiled.structs import Record, Struct, pointer_to

CONTACT_MARGIN = 1e-4
"""Bodies this close, in metres, are in contact."""

RECOVERY = 0.05
"""The share of an overlap that is undone in a step. With more, tall towers sway and trees bounce too high."""

MOST_LINKS = 120
"""Bullet's commands have room for 128 coordinates, and a base takes seven."""

STATE = Struct({"position": "3f8", "orientation": "4f8", "velocity": "3f8", "spin": "3f8"})
JOINT_STATE = Struct({"angle": "f8", "rate": "f8"})
LOAD = Struct({"force": "3f8", "torque": "3f8"})

PIECE = Struct({"box": "?", "position": "3f8", "orientation": "4f8", "half_size": "3f8"})
"""One convex part of a body, in the body's frame."""

BODY = Struct(
    {
        **dict.fromkeys(("fixed", "primitive", "sphere", "plane", "solid"), "?"),
        **dict.fromkeys(("assembly", "first_piece", "piece_count", "first_shape"), "i8"),
        # `reach` is the radius of a sphere around the body, and `core` is half the thickness of its thinnest part.
        **dict.fromkeys(("mass", "restitution", "reach", "core"), "f8"),
        **dict.fromkeys(("half_size", "inertia"), "3f8"),
        "axes": "4f8",
        # Where the body is in Bullet. A unit is one Bullet body: a rigid body, or a tree that starts with its leader.
        **dict.fromkeys(("uid", "link", "leader", "next_member", "joint", "parent"), "i8"),
        "rigid": "?",
        # The caller's load, the one that last woke the body, and the corrections that the next step adds.
        **dict.fromkeys(("force", "torque", "felt_force", "felt_torque", "owed_force", "owed_torque"), "3f8"),
        # Rest. An island's first body holds what is true of the whole: `restless`, `loss`, `gain` and `share`.
        **dict.fromkeys(("asleep", "settled", "touching", "restless"), "?"),
        **dict.fromkeys(("calm", "island"), "i8"),
        **dict.fromkeys(("earlier_speed", "loss", "gain", "share"), "f8"),
        # These last for one call.
        **dict.fromkeys(("edited", "moved"), "?"),
        **dict.fromkeys(("whirl_spin", "whirl_linear", "whirl_angular"), "3f8"),
    }
)

JOINT = Struct(
    {
        **dict.fromkeys(("parent", "child", "rotor", "freedom", "gear"), "i8"),
        **dict.fromkeys(("live", "hinge"), "?"),
        **dict.fromkeys(("anchor", "axis", "pivot", "arm", "direction"), "3f8"),
        "twist": "4f8",
        **dict.fromkeys(("lower", "upper", "target", "stiffness", "speed", "damping", "strength"), "f8"),
        **dict.fromkeys(("rotor_inertia", "gear_force", "earlier_rate"), "f8"),
    }
)
"""`pivot` and `twist` place the joint in its parent's frame; `arm` and `direction` are in its child's. A weld has no
`rotor`. `freedom` counts the joints that move in one tree."""

STATE_REPLY = ("coordinates", "rates", "link_poses", "link_motions")
"""The parts of Bullet's answer about a unit's state."""

WORK = Struct(
    {
        **dict.fromkeys(("client", "body_count", "joint_count", "rotors", "rotor_count"), "i8"),
        **dict.fromkeys(("history_length", "history_sealed", "history_width"), "i8"),
        "step": "f8",
        "slowest_bounce": "f8",
        "recording": "?",
        "gravity": "3f8",
        "normal": "3f8",
        "pieces": [PIECE],
        "bodies": [BODY],
        "earlier_bodies": [BODY],
        "joints": [JOINT],
        "state": [STATE],
        "earlier_state": [STATE],
        "joint_state": [JOINT_STATE],
        "touched": ["?"],
        "impulse": ["f8"],
        "failure": ["u1"],
        "owners": ["i2"],
        "history": ["f8"],
        **{name: ["f8"] for name in STATE_REPLY},
        "numbers": ["f8"],
        "answers": ["i8"],
        "ones": ["i4"],
    }
)
"""`owners` [uids, MOST_LINKS + 1] is the body behind each of Bullet's links. The last three are scratch for calls."""

work_at = pointer_to(WORK)
loads_at = pointer_to(LOAD)


@routine
def moving(body: Record) -> bool:
    return bool(body.solid and not (body.fixed or body.asleep))


@routine
def fail(work: Record, failure: int) -> None:
    if work.failure[0] == 0:
        work.failure[0] = failure


@routine
def record(work: Record, first: int, second: int, impulse: float) -> None:
    if work.recording:
        high = max(first, second)
        pair = high * (high - 1) // 2 + min(first, second)
        work.touched[pair] = True
        work.impulse[pair] += impulse
