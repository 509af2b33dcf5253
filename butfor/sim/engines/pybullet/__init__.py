"""The PyBullet engine: one Bullet world per rollout, with free bodies as rigid bodies and jointed ones as trees."""

from butfor.sim.engines.pybullet.engine import PybulletEngine

ENGINE = PybulletEngine
