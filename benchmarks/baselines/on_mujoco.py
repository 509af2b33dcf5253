"""Two MuJoCo scripts. Each returns the free bodies' state, [N, T, n, 13], with every rollout run from time zero."""

import functools

import mujoco
import numpy as np
from mujoco.batch import Batch

from benchmarks.baselines.tasks import FPS, FRAMES, SUBSTEPS, TASKS, Draws, Piece


def _geom(piece: Piece) -> str:
    size = " ".join(str(side / (1 if piece.kind == "sphere" else 2) or 1) for side in piece.size)
    surface = f'friction="{piece.friction}" user="{piece.restitution}"'
    return f'<geom type="{piece.kind}" size="{size}" pos="{" ".join(map(str, piece.place))}" {surface} mass="1"/>'


@functools.cache
def model_of(name: str, stock: bool) -> mujoco.MjModel:
    """With butfor's contact law, or with MuJoCo's defaults, which have no restitution and a pyramid for a cone."""
    task = TASKS[name]
    geoms = [_geom(piece) for piece in (*task.fixed, *task.free)]
    bodies = [f'<body pos="0 0 {9 + i}"><freejoint/>{geom}</body>' for i, geom in enumerate(geoms[len(task.fixed) :])]
    law = ""
    if not stock:
        from butfor.sim.engines.mujoco.model import GEOM_MARGIN, IMPEDANCE

        law = (
            '<option cone="elliptic" fricmix="geometric" integrator="implicitfast"><flag warmstart="disable"/></option>'
            f'<default><geom margin="{GEOM_MARGIN}" solimp="{IMPEDANCE} {IMPEDANCE} 0.001"/></default>'
        )
    model = mujoco.MjModel.from_xml_string(
        f'<mujoco><option timestep="{1 / FPS / SUBSTEPS}"/>{law}<size nuser_geom="1"/>'
        f"<worldbody>{''.join(geoms[: len(task.fixed)] + bodies)}</worldbody></mujoco>"
    )
    if not stock:
        from benchmarks.baselines.contact_law import install_law

        install_law()
    return model


def batched(name: str, draws: Draws, stock: bool) -> np.ndarray:
    model, (rollouts, count) = model_of(name, stock), draws.mass.shape
    batch = Batch(model, rollouts, nthread=1)
    if name != "tower":
        batch.expand("body_mass")[:, 1:] = draws.mass
        batch.expand("body_inertia")[:, 1:] = model.body_inertia[1:] * draws.mass[..., None]
        batch.set_const()
    pose, speed = batch.qpos.reshape(rollouts, count, 7), batch.qvel.reshape(rollouts, count, 6)
    velocity, applied = speed[..., :3], batch.qfrc_applied.reshape(rollouts, count, 6)[..., :3]
    pose[..., :3], velocity[:] = draws.position, draws.velocity
    state = np.empty((rollouts, FRAMES, count, 13), np.float32)
    for frame in range(FRAMES):
        kicked = np.flatnonzero(draws.start == frame)
        velocity[kicked] += draws.kick[kicked]
        state[:, frame, :, :7], state[:, frame, :, 7:] = pose, speed
        drag = draws.drag[frame, ..., None]
        for _ in range(SUBSTEPS * (frame < FRAMES - 1)):
            np.subtract(draws.force[frame], drag * velocity, out=applied)
            batch.step()
    return _spin_in_world_frame(state)


def looped(name: str, draws: Draws, stock: bool) -> np.ndarray:
    model, (rollouts, count) = model_of(name, stock), draws.mass.shape
    data, inertia, step = mujoco.MjData(model), model.body_inertia[1:] / model.body_mass[1:, None], mujoco.mj_step
    pose, speed = data.qpos.reshape(count, 7), data.qvel.reshape(count, 6)
    velocity, applied = speed[:, :3], data.qfrc_applied.reshape(count, 6)[:, :3]
    state = np.empty((rollouts, FRAMES, count, 13), np.float32)
    for rollout, (mass, start) in enumerate(zip(draws.mass, draws.start.tolist(), strict=True)):
        model.body_mass[1:], model.body_inertia[1:] = mass, inertia * mass[:, None]
        mujoco.mj_setConst(model, data)
        mujoco.mj_resetData(model, data)
        pose[:, :3], velocity[:] = draws.position[rollout], draws.velocity[rollout]
        for frame in range(FRAMES):
            if frame == start:
                velocity += draws.kick[rollout]
            state[rollout, frame, :, :7], state[rollout, frame, :, 7:] = pose, speed
            force, drag = draws.force[frame, rollout], draws.drag[frame, rollout, :, None]
            for _ in range(SUBSTEPS * (frame < FRAMES - 1)):
                np.subtract(force, drag * velocity, out=applied)
                step(model, data)
    return _spin_in_world_frame(state)


def _spin_in_world_frame(state: np.ndarray) -> np.ndarray:
    w, axis, spin = state[..., 3:4], state[..., 4:7], state[..., 10:]
    twice = 2 * np.cross(axis, spin)
    spin += w * twice + np.cross(axis, twice)
    return state
