"""The records that compiled code works on. Each world has its own `BODY`, `JOINT` and `SUPPORT` rows."""

from butfor.compiled.kernels import routine
from butfor.compiled.structs import Record, Struct, pointer_to
from butfor.sim.engines.mujoco.law import IMPACT
from butfor.sim.engines.mujoco.native import DATA, MODEL, OPTION, POINT

HINGE, SLIDER, WELD = range(3)

BODY = Struct(
    {
        "fixed": "?",
        "solid": "?",  # `present`, as of the last call that took it up
        "awake": "?",  # solid, movable and not asleep
        "changed": "?",  # a parameter has just been given a new value
        "moved": "?",  # placed, resized or brought back by the current call
        "restless": "?",  # a fixed body that has changed since the last step, and must look for sleepers
        "calm": "i8",  # steps in a row for which its island has been nearly still
        "joint": "i8",  # the live joint that holds it, or -1
        "root": "i8",  # the first body of its tree: the movable bodies that live joints connect
        "next_member": "i8",  # of its tree, parents first, or -1
        "freedoms": "i8",  # of its tree, on the root
        "column": "i8",  # its joint's place among those freedoms, or -1
        "island": "i8",  # the first root of its island, on the root; kept during sleep
        "next_root": "i8",  # in its island
        "first_touch": "i8",  # of the island that it leads
        "offset": "i8",  # of its tree's freedoms among the island's
        "force": "3f8",
        "torque": "3f8",
        "low": "3f8",  # a bounding box
        "high": "3f8",
        "position": "3f8",
        "orientation": "4f8",
        "velocity": "3f8",
        "spin": "3f8",
        "warm": "6f8",  # the last step's acceleration along its own freedoms
        "spin_gain": "3f8",  # in the last step, unless that was an impact
        "half_size": "3f8",  # of a box around it, in its own frame
        "inertia": "3f8",  # principal moments
        "gravity": "3f8",
        "mass": "f8",
        "friction": "f8",
        "restitution": "f8",
        "size": "3f8",
        "present": "f8",
    }
)

JOINT = Struct(
    {
        "changed": "?",
        "live": "?",
        "angle": "f8",
        "rate": "f8",
        "rate_gain": "f8",  # in the last step, unless that was an impact
        "load": "f8",
        "pivot": "3f8",  # the anchor, in the parent's frame
        "direction": "3f8",  # the axis, in the parent's frame
        "arm": "3f8",  # from the anchor to the child, in the child's frame
        "twist": "4f8",  # the child's orientation at angle zero, in the parent's frame
        "anchor": "3f8",
        "axis": "3f8",
        **dict.fromkeys(("attached", "lower", "upper", "target", "stiffness", "speed", "damping", "strength"), "f8"),
    }
)

SUPPORT = Struct({"first": "i8", "second": "i8", "island": "i8", "impulse": "f8"})
"""A pair of bodies that touch while they sleep, with the impulse that each step adds."""

KIND = Struct(
    {
        "fixed": "?",
        "primitive": "?",
        "plane": "?",
        "first_geom": "i8",
        "last_geom": "i8",
        "assembly": "i8",  # -1 for none
        "axes": "4f8",  # a compound's principal axes, its moments per kilogram, and the half size of its box
        "moments": "3f8",
        "half_size": "3f8",
    }
)
GEOM = Struct({"type": "i8", "position": "3f8", "orientation": "4f8", "radius": "f8", "core": "f8"})
LINK = Struct({"kind": "i8", "parent": "i8", "child": "i8"})

TOUCH = Struct({"first": "i8", "second": "i8", "next": "i8", "gap": "f8", "point": "3f8", "normal": "3f8"})
"""A point of contact. The normal points from the first body to the second."""

COLUMN = Struct({"linear": "3f8", "angular": "3f8", "rate": "f8"})
"""How one freedom moves a body and its joint."""

SPAN = Struct({"places": "2i8", "offsets": "2i8", "counts": "2i8"})
"""For each of a row's two trees: where its entries are in the Jacobian, its first freedom, and how many it has."""

DRIFT = Struct({"linear": "3f8", "angular": "3f8", "spin": "3f8"})
"""A body's acceleration when its tree's freedoms have none, and the spin that this was computed for."""

WORK = Struct(
    {
        "step": "f8",
        "recording": "?",
        "closed_form": "?",
        **dict.fromkeys(("body_count", "joint_count", "pair_count", "tree_width", "touch_room", "support_room"), "i8"),
        **dict.fromkeys(("touch_count", "world", "solve", "widest_dense", "supports_per_body"), "i8"),
        # The current call
        "steps": "i8",
        "call_count": "i8",
        "call_worlds": ["i8"],
        "call_bodies": ["f8"],
        "call_joints": ["f8"],
        # Every world
        "all_bodies": [BODY],
        "all_joints": [JOINT],
        "all_supports": [SUPPORT],
        "support_counts": ["i8"],
        "state": ["f8"],
        "joint_state": ["f8"],
        "touched": ["u1"],
        "impulse": ["f8"],
        "failure": ["u1"],
        # The selected world
        "bodies": [BODY],
        "joints": [JOINT],
        "supports": [SUPPORT],
        # The scene
        "kinds": [KIND],
        "geoms": [GEOM],
        "links": [LINK],
        "link_order": ["i8"],
        # Room to work in
        "spare_bodies": [BODY],
        "lows": ["f8"],  # the bodies' boxes, axis by axis
        "highs": ["f8"],
        "drifts": [DRIFT],
        "touches": [TOUCH],
        "impacts": [IMPACT],
        "points": [POINT],
        "columns": [COLUMN],
        "inertia": ["f8"],
        "members": ["i8"],
        "spans": [SPAN],
        "response": ["f8"],
        # MuJoCo
        "colliders": ["i8"],
        "shapes": [MODEL],
        "poses": [DATA],
        "solver": [MODEL],
        "options": [OPTION],
        "problem": [DATA],
    }
)
work_at = pointer_to(WORK)


@routine
def select(work: Record, world: int) -> None:
    work.world = world
    work.bodies = work.all_bodies + world * work.body_count
    work.joints = work.all_joints + world * work.joint_count
    work.supports = work.all_supports + world * work.support_room


@routine
def fail(work: Record, failure: int) -> None:
    if work.failure[work.world] == 0:
        work.failure[work.world] = failure


@routine
def record(work: Record, first: int, second: int, impulse: float) -> None:
    """Report a contact between two bodies."""
    if work.recording:
        high, low = max(first, second), min(first, second)
        pair = work.world * work.pair_count + high * (high - 1) // 2 + low
        work.touched[pair] = 1
        work.impulse[pair] += impulse
