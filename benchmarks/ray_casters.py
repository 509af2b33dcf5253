"""Why the renderer is a Numba kernel: three ray casters on one core. Run: python -m benchmarks.ray_casters

Each finds the body and the depth at the centre of every pixel of a 128x128 frame, with no shading. The camera moves, so
butfor reuses nothing, while the others get their rays ready made. The bodies stand still, so Embree builds its tree
once. It is called through `embreex`, and gets the round shapes as meshes.
"""

from dataclasses import replace

import mujoco
import numpy as np
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore_scene import EmbreeScene
from scipy.spatial.transform import Rotation

from benchmarks.pixels import RINGS, SIX, Job, best_rates
from butfor.model.world import Triangles
from butfor.render import Renderer, extrinsics, intrinsics
from tests.render import opengl, stages

SIDE = 128
COUNT = 8
GROUND = Triangles(np.array([(-99, -99, 0), (199, -99, 0), (-99, 199, 0)], float), np.array([(0, 1, 2)]))


def unit_rays(frames):
    """Return the directions [F, pixels, 3] in the world's frame."""
    row, column = np.mgrid[:SIDE, :SIDE].reshape(2, -1)
    inverse = np.linalg.inv(intrinsics(frames.field_of_view, SIDE, SIDE)).mT
    rays = np.column_stack([column, row, np.ones_like(row)]) @ inverse
    rays = rays @ extrinsics(frames.camera_position, frames.look_at)[:, :3, :3]
    return rays / np.linalg.norm(rays, axis=-1, keepdims=True)


def with_butfor(world, frames):
    renderer = Renderer(world, SIDE, SIDE)
    return lambda: renderer.draw(frames, ["depth", "mask"])["mask"].reshape(COUNT, -1)


def with_mujoco(world, frames):
    model = opengl.build(world, frames)
    model.geom_size[0, :2] = 0
    data = mujoco.MjData(model)
    rays = unit_rays(frames).reshape(COUNT, -1)
    opengl.pose(model, data, frames, 0)
    mujoco.mj_forward(model, data)
    geoms = np.empty((COUNT, SIDE**2), np.int32)
    distances = np.empty(SIDE**2)

    def cast():
        for origin, directions, found in zip(frames.camera_position, rays, geoms, strict=True):
            mujoco.mj_multiRay(model, data, origin, directions, None, True, -1, found, distances, None, SIDE**2, 1e6)
        return geoms + 1

    return cast


def with_embree(world, frames):
    scene = EmbreeScene()
    meshes = [GROUND, *(body.parts[0].mesh if body.parts else stages.faceted(body.kind) for body in world.bodies[1:])]
    for mesh, position, turn in zip(meshes, frames.position[0], frames.orientation[0], strict=True):
        vertices = Rotation.from_quat(turn, scalar_first=True).apply(mesh.vertices) + position
        TriangleMesh(scene, vertices.astype(np.float32), mesh.faces.astype(np.int32))
    rays = unit_rays(frames).astype(np.float32)
    origins = np.repeat(frames.camera_position[:, None], SIDE**2, axis=1).astype(np.float32)
    return lambda: np.array([scene.run(*pair, output=True)["geomID"] for pair in zip(origins, rays, strict=True)]) + 1


def main():
    print("| scene | butfor | `mj_multiRay` | Embree |\n|---|---|---|---|")
    for name, bodies in [("six bodies", SIX), ("six meshes", RINGS)]:
        world, frames = stages.carousel(bodies, COUNT, orbit=0.5)
        frames = replace(frames[[0] * COUNT], camera_position=frames.camera_position)
        casters = [build(world, frames) for build in (with_butfor, with_mujoco, with_embree)]
        ours, *others = (cast() for cast in casters)
        assert all((theirs == ours)[ours > 1].mean() > 0.97 for theirs in others), "the casters see different scenes"
        rates = best_rates([Job(cast, COUNT) for cast in casters])
        print(f"| {name} | {' | '.join(f'{rate:,.0f}' for rate in rates)} |")


if __name__ == "__main__":
    main()
