"""The same worlds drawn by `mujoco.Renderer` on OSMesa, which shares no code with butfor's renderer."""

import ctypes.util
import os
from unittest import mock

import mujoco
import numpy as np
import pytest

needed = pytest.mark.skipif(
    not ctypes.util.find_library("OSMesa") and "CI" not in os.environ,
    reason="the reference renderer needs OSMesa: apt-get install libosmesa6",
)


def _place(geom, kind, size):
    """MuJoCo takes radii and half lengths."""
    geom.type = getattr(mujoco.mjtGeom, f"mjGEOM_{kind.upper()}")
    halves = {"box": np.divide(size, 2), "plane": (50, 50, 1), "mesh": (0, 0, 0)}
    geom.size = halves.get(kind, (size[0], size[1] / 2, 0))


def build(world, frames):
    """A model with the first frame's sizes, colours, lens and light, whose bodies and camera can be moved."""
    spec = mujoco.MjSpec()
    for index, solid in enumerate(world.bodies):
        body = spec.worldbody.add_body(mocap=True)
        rgba = [*frames.color[0, index], 1]
        if solid.kind != "compound":
            _place(body.add_geom(rgba=rgba), solid.kind, frames.size[0, index])
        for number, part in enumerate(part for part in solid.parts if part.visible):
            geom = body.add_geom(rgba=rgba, pos=part.position, quat=part.orientation, contype=0, conaffinity=0)
            _place(geom, part.kind, part.size)
            if part.mesh:
                geom.meshname = f"{index}.{number}"
                spec.add_mesh(name=geom.meshname, uservert=part.mesh.vertices.ravel(), userface=part.mesh.faces.ravel())
    spec.worldbody.add_camera(fovy=frames.field_of_view[0])
    light = spec.worldbody.add_light(pos=-2 * frames.light_direction[0], dir=frames.light_direction[0])
    light.type = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL
    spec.stat.extent, spec.stat.center = 2, (0, 0, 0)
    spec.visual.map.zfar = 100
    return spec.compile()


def pose(model, data, frames, index):
    forward = frames.look_at[index] - frames.camera_position[index]
    yaw, pitch = np.arctan2(-forward[0], forward[1]), np.arctan2(np.hypot(*forward[:2]), -forward[2])
    mujoco.mju_euler2Quat(model.cam_quat[0], [yaw, pitch, 0], "zxz")
    model.cam_pos[0] = frames.camera_position[index]
    data.mocap_pos, data.mocap_quat = frames.position[index], frames.orientation[index]
    mujoco.mj_kinematics(model, data)
    mujoco.mj_camlight(model, data)


def open_renderer(model, width, height):
    """`mujoco` chose its OpenGL back end when it was first imported, so OSMesa's context is made current here."""
    os.environ.setdefault("LP_NUM_THREADS", "0")
    from mujoco.osmesa import GLContext
    from mujoco.rendering.classic import gl_context

    model.vis.global_.offwidth, model.vis.global_.offheight = width, height
    with mock.patch.object(gl_context, "GLContext", GLContext):
        return mujoco.Renderer(model, height, width)


def depth_and_mask(world, frames, width, height):
    """With no multisampling, and round shapes cut finely enough to be round to a few micrometres."""
    model = build(world, frames)
    model.vis.quality.offsamples = model.vis.quality.shadowsize = 0
    model.vis.quality.numslices = model.vis.quality.numstacks = 160
    data = mujoco.MjData(model)
    depths, masks = [], []
    with open_renderer(model, width, height) as renderer:
        for index in range(len(frames)):
            pose(model, data, frames, index)
            renderer.update_scene(data, 0)
            renderer.enable_depth_rendering()
            depths.append(renderer.render())
            renderer.enable_segmentation_rendering()
            geoms = renderer.render()[..., 0]
            masks.append(np.where(geoms < 0, 0, model.geom_bodyid[geoms]))
    return np.array(depths), np.array(masks)
