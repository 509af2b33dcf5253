"""A short run of each built-in scene under each kind of arm, and its record: python -m tests.pinned.trajectories

The record belongs to one version of the physics. When a change moves these trajectories, raise that version, say so in
the changelog, and record them again. Under the same version, recording only adds what a new scene or engine needs.
"""

import sys
from pathlib import Path

import numpy as np

from butfor import find_scene, scene_names
from butfor.jobs.planning.physics_version import PHYSICS_VERSION
from tests.running import ENGINES, run

RECORD = Path(__file__).with_name("trajectories.npz")
VERSION_KEY = "physics_version"
TOLERANCE = 1e-5
"""Another C library may round a sine differently. A change to the physics moves things much further."""

DURATION = 0.4
FRAMES = [6, 12]
KINDS = ("observational", "counterfactual", "interventional")


def arms_for(scene):
    """One arm of each kind that the scene has a target for."""
    drawn = next(name for name in scene.noise if name in scene.variables and "." not in name)
    arms = [
        f"{drawn}*=1.01",
        f"{drawn}=factual({drawn})",
        "gravity=(1,0,-5)@0.1",
        "gravity.x=Uniform(0,2)@Uniform(0,0.3)",
        "gravity.y=Normal()@each_frame(0.5)",
        "one_of(gravity.x=1, gravity.y+=1@0.1, none)",
        "none@0.1",
    ]
    held = {joint.child for joint in scene.joints}
    free = [body.name for index, body in enumerate(scene.bodies) if not body.fixed and index not in held]
    for body in free[:1]:
        arms += [
            f"{body}.mass=3; {body}.friction*=0.5@0.1",
            f"{body}.force=(0,2,0)@0.1:0.2",
            f"{body}.velocity=(0,0.2,1)@0.1",
            f"{body}.position.z=factual({body}.position.z)+0.0005@0.1:0.3",
            f"{body}.angular_velocity.z+=2@first_time(time>0.15)",
            f"{body}.present=False@0.1",
        ]
    for joint in [joint.name for joint in scene.joints if joint.kind != "fixed"][:1]:
        arms += [f"{joint}.velocity=0.5@0.1", f"{joint}.torque=0.2@0.1:0.3", f"{joint}.attached=False@0.2"]
    return arms


def simulate(name, engine):
    """The pinned arrays of one scene by their keys in the record, each with a row for every rollout."""
    scene = find_scene(name)(duration=DURATION)
    groups = run(scene, *arms_for(scene), groups=[3], seed=11, repeats=1, engine=engine)
    frames = np.minimum(FRAMES, scene.frames - 1)

    def rows(path):
        shape = groups[f"observational/{path}"].shape[1:]
        return np.concatenate([groups[f"{kind}/{path}"].reshape(-1, *shape) for kind in KINDS])

    arrays = {
        "position": rows("position")[:, frames],
        "orientation": rows("orientation")[:, frames],
        "failure": rows("failure"),
        "start": groups["arms/start"],
        "affected_from": groups["counterfactual/affected_from"],
    }
    for variable in scene.outcomes:
        arrays[variable] = rows(f"variables/{variable}")
    return {f"{engine} {name} {key}": array for key, array in arrays.items()}


def read_record():
    with np.load(RECORD) as arrays:
        return dict(arrays)


def is_as_recorded(array, recorded):
    return array.shape == recorded.shape and np.allclose(array, recorded, rtol=0, atol=TOLERANCE, equal_nan=True)


def next_record(record, trajectories, version):
    """The record to store for these trajectories. It exits if that would change one without raising the version."""
    recorded_version = int(record[VERSION_KEY])
    if version > recorded_version:
        return trajectories | {VERSION_KEY: np.array(version)}
    if version < recorded_version:
        sys.exit(f"the record is of physics version {recorded_version}, and PHYSICS_VERSION is only {version}")
    moved = [key for key in trajectories if key in record and not is_as_recorded(trajectories[key], record[key])]
    if moved:
        sys.exit(
            f"{len(moved)} arrays differ from the record of physics version {version}, the first being {moved[0]!r}; "
            "undo the change, or raise PHYSICS_VERSION"
        )
    return trajectories | record


if __name__ == "__main__":
    trajectories = {}
    for engine in ENGINES:
        for name in scene_names():
            trajectories |= simulate(name, engine)
    np.savez_compressed(RECORD, **next_record(read_record(), trajectories, PHYSICS_VERSION))
