"""The MuJoCo engine: MuJoCo's collision detection and constraint solver, run on one island of bodies at a time."""

from butfor.sim.engines.mujoco.engine import MujocoEngine

ENGINE = MujocoEngine
