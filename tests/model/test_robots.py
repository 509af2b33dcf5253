"""A robot's bodies and joints move as its file says, by MuJoCo's and PyBullet's own readings of that file."""

import subprocess
import sys
from pathlib import Path

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from butfor.errors import InputError
from butfor.model.arms.resolving import read_arms
from butfor.model.graph.causal_graph import graph_of
from butfor.model.language.decorator import scene
from butfor.model.language.distributions import Uniform
from butfor.model.language.meshes import Mesh
from butfor.model.language.robots import Robot
from butfor.model.world import STATE
from butfor.sim.engines import engine_type
from tests.model.examples import evaluate
from tests.model.test_meshes import POST, SLAB, write_obj

CRANE = """<mujoco><compiler angle="radian"/><option timestep="1e-5" integrator="implicitfast"><flag contact="disable"/>
</option><worldbody><geom type="plane" size="1 1 1"/><body name="base" pos="0.1 0 1" euler="0.2 0 0.3">{root}
  <geom type="box" size="0.1 0.2 0.05" friction="0.8" rgba="1 0 0 1"/>
  <body name="upper arm" pos="0 0.1 0.2" euler="0 0.4 0">
    <joint name="yaw" axis="0 0 1" pos="0.02 0 0"/><joint name="pitch" axis="0 1 1" ref="0.3" range="-2 2"/>
    <geom type="capsule" fromto="0 0 0 0.3 0.1 0" size="0.03"/><geom type="ellipsoid" size="0.05 0.03 0.08"/>
    <body name="slide" pos="0.3 0.1 0" euler="1 0 0"><joint name="slide" type="slide" axis="1 0.2 0"/>
      <geom type="cylinder" size="0.04 0.1" pos="0.1 0 0" euler="0.3 0.3 0"/>
      <body name="target" pos="0.2 0 0"><geom size="0.03"/></body></body></body></body></worldbody>{extra}</mujoco>"""

GRIPPER = """<robot name="g"><link name="world"/><link name="tool"/>
<link name="palm"><inertial><origin xyz="0 0.1 0"/><mass value="3"/>
  <inertia ixx="0" iyy="0" izz="0" ixy="0" ixz="0" iyz="0"/></inertial>
  <visual><geometry><mesh filename="missing.dae"/></geometry></visual>
  <collision><geometry><mesh filename="package://old_name/meshes/step.obj" scale="0.1 0.1 0.1"/></geometry></collision>
</link>
<link name="left"><collision><geometry><box size="0.1 0.1 0.1"/></geometry></collision></link>
<link name="right"><collision><geometry><box size="0.1 0.1 0.1"/></geometry></collision></link>
<joint name="mount" type="fixed"><parent link="world"/><child link="palm"/><origin xyz="0 0 1"/></joint>
<joint name="frame" type="fixed"><parent link="palm"/><child link="tool"/><origin xyz="0 0 0.5"/></joint>
<joint name="follow" type="prismatic"><parent link="palm"/><child link="left"/><axis xyz="1 0 0"/>
  <limit lower="-1" upper="1" effort="50" velocity="1"/><mimic joint="lead" multiplier="-2" offset="0.01"/></joint>
<joint name="lead" type="prismatic"><parent link="palm"/><child link="right"/><axis xyz="1 0 0"/>
  <limit lower="0.1" upper="1" effort="50" velocity="1"/></joint></robot>"""


@scene(fps=100, substeps=100)
def lone(s, file, settings=None):
    s.arm = Robot(file, **settings or {})


def crane(folder, root="", extra="", **settings):
    (folder / "crane.xml").write_text(CRANE.format(root=root, extra=extra))
    return lone(file=folder / "crane.xml", settings=settings)


def gripper(folder, **settings):
    for name in ("meshes", "urdf"):
        (folder / name).mkdir(exist_ok=True)
    write_obj(folder / "meshes/step.obj", [SLAB, POST])
    (folder / "urdf/g.urdf").write_text(GRIPPER)
    return lone(file=folder / "urdf/g.urdf", settings=settings)


def simulate(written, seconds=0.0, torques=0.0, **replaced):
    """Each link's state after a time, straight from the engine."""
    values = evaluate(written, **replaced)

    def gather(things, key, default):
        return np.array([[values.get(f"{each.name}.{key}", default) for each in things]], float)

    bodies, joints = written.bodies, written.joints
    parameters = {key: gather(bodies, key, 1) for key in ("mass", "friction", "restitution", "present")}
    parameters |= {key: gather(joints, key, (0, 0, 1)) for key in ("anchor", "axis")}
    for key in ("attached", "lower", "upper", "target", "stiffness", "speed", "damping", "strength"):
        parameters[key] = gather(joints, key, 0)
    parameters |= {"gravity": values["gravity"][None], "size": np.zeros((1, len(bodies), 3))}
    state = np.concatenate([gather(bodies, f"initial_{key}", (0, 0, 0)) for key in STATE], axis=2)
    angles = np.stack([gather(joints, f"initial_{key}", 0) for key in ("angle", "velocity")], axis=2)
    engine, only = engine_type("mujoco")(written.world, 1, False), np.zeros(1, int)
    engine.start(only, parameters, state, angles)
    steps = round(seconds / written.world.step)
    engine.advance(only, steps, np.zeros((1, len(bodies), 6)), np.zeros((1, len(joints))) + torques)
    assert not engine.failure.any()
    return {body.name.removeprefix("arm."): row for body, row in zip(bodies, engine.state[0].copy(), strict=True)}


def turn_between(first, second):
    return (
        Rotation.from_quat(first, scalar_first=True).inv() * Rotation.from_quat(second, scalar_first=True)
    ).magnitude()


@pytest.mark.parametrize("root", ["", "<freejoint/>", '<joint name="rail" type="slide" axis="1 0 0"/>'])
@pytest.mark.parametrize(("seconds", "tolerance"), [(0, 1e-9), (0.2, 1e-3)])
def test_mjcf_links_swing_as_in_mujoco(tmp_path, root, seconds, tolerance):
    angles, speeds = {"yaw": 0.7, "pitch": -0.5, "slide_joint": 0.1}, {"yaw": 3, "pitch": -1, "slide_joint": 0.2}
    found = simulate(crane(tmp_path, root, angle=angles, velocity=speeds), seconds)
    model = mujoco.MjModel.from_xml_path(str(tmp_path / "crane.xml"))
    data = mujoco.MjData(model)
    data.qpos[-3:], data.qvel[-3:] = list(angles.values()), list(speeds.values())
    for _ in range(round(seconds / model.opt.timestep)):
        mujoco.mj_step(model, data)
    mujoco.mj_kinematics(model, data)
    for body, name in enumerate(["base", "upper_arm", "slide", "target_link"], start=1):
        np.testing.assert_allclose(found[name][:3], data.xipos[body], atol=tolerance)
        assert turn_between(found[name][3:7], data.xquat[body]) < 3 * tolerance


@pytest.mark.parametrize("name", ["kuka_iiwa/model.urdf", "r2d2.urdf"])
def test_urdf_links_stand_where_pybullet_puts_them(name):
    bullet = pytest.importorskip("pybullet")
    file = Path(pytest.importorskip("pybullet_data").getDataPath()) / name
    position, (x, y, z, w) = (1, 2, 3), Rotation.from_rotvec((0.3, 0.2, 1)).as_quat()
    client = {"physicsClientId": bullet.connect(bullet.DIRECT)}
    robot = bullet.loadURDF(str(file), position, (x, y, z, w), **client)
    joints = [bullet.getJointInfo(robot, index, **client) for index in range(bullet.getNumJoints(robot, **client))]
    angles = {}
    for (
        index,
        joint,
        kind,
        *_,
    ) in joints:
        if kind != bullet.JOINT_FIXED:
            lower, upper = joints[index][8:10]
            angles[joint.decode()] = lower + 0.7 * (upper - lower)
            bullet.resetJointState(robot, index, angles[joint.decode()], **client)
    expected = {each[12].decode(): bullet.getLinkState(robot, each[0], **client) for each in joints}
    masses = {each[12].decode(): bullet.getDynamicsInfo(robot, each[0], **client)[0] for each in joints}
    bullet.disconnect(**client)
    written = lone(file=file, settings={"position": position, "orientation": (w, x, y, z), "angle": angles})
    found, values = simulate(written), evaluate(written)
    for link, (center, *_, frame) in expected.items():
        np.testing.assert_allclose(found[link][:3], center, atol=1e-6)
        assert turn_between(found[link][3:7], np.roll(frame, 1)) < 1e-5
        assert values[f"arm.{link}.mass"] == pytest.approx(masses[link])


def test_shapes_and_surfaces_come_from_the_file(tmp_path):
    written = crane(tmp_path)
    base, _, upper, slide, _ = written.bodies
    assert base.fixed and [part.size for part in base.parts] == [(0.2, 0.4, 0.1)]
    assert upper.parts[0].size == pytest.approx((0.03, np.hypot(0.3, 0.1), 0)) and slide.parts[0].size == (0.04, 0.2, 0)
    np.testing.assert_allclose(upper.parts[1].mesh.vertices.max(axis=0), (0.05, 0.03, 0.08))
    values = evaluate(written)
    assert (values["arm.base.friction"], values["arm.pitch.initial_angle"]) == (0.8, 0.3)
    assert values["arm.base.color"].tolist() == [1, 0, 0]


def test_a_collision_mesh_is_found_split_and_placed(tmp_path):
    written = gripper(tmp_path, fixed=False)
    palm, values = written.bodies[0], evaluate(written)
    assert [(part.collides, part.visible) for part in palm.parts] == [(True, True)] * 2
    placed = [
        Rotation.from_quat(part.orientation, scalar_first=True).apply(part.mesh.vertices) + part.position
        for part in palm.parts
    ]
    bounds = np.array([(points.min(axis=0), points.max(axis=0)) for points in placed])
    expected = np.array([SLAB, POST]) / 10 + (0, 0, 1)
    np.testing.assert_allclose(bounds + values["arm.palm.initial_position"], expected, atol=1e-6)
    np.testing.assert_allclose(values["arm.palm.initial_position"], (0, 0.1, 1), atol=1e-6)
    np.testing.assert_allclose(palm.inertia, Mesh(tmp_path / "meshes/step.obj", scale=0.1).inertia, atol=1e-6)
    assert values["arm.palm.mass"] == 3


def test_a_servo_holds_its_start_and_a_mimic_follows_its_leaders_target(tmp_path):
    written = gripper(tmp_path)
    held, moved = simulate(written, 0.3), simulate(written, 1, **{"arm.lead.target": 0.15})
    assert [held["right"][0], held["left"][0]] == pytest.approx([0.1, -0.19], abs=1e-4)
    assert [moved["right"][0], moved["left"][0]] == pytest.approx([0.15, -0.29], abs=1e-4)
    assert evaluate(gripper(tmp_path, motors=False))["arm.lead.stiffness"] == 0


def test_a_position_actuator_becomes_the_joints_motor(tmp_path):
    actuators = (
        '<actuator><position joint="yaw" kp="10" kv="1" gear="2" forcerange="-3 3"/><motor joint="pitch"/></actuator>'
    )
    values = evaluate(crane(tmp_path, extra=actuators))
    assert [values[f"arm.yaw.{key}"] for key in ("stiffness", "damping", "strength")] == [40, 4, 6]
    assert values["arm.pitch.stiffness"] == 0


def test_settings_for_all_are_variables_of_the_robot(tmp_path):
    written = crane(tmp_path, stiffness=9, target=(1, 0.5, Uniform(0, 0.2)), friction=Uniform(), mass={"slide": 7})
    values = evaluate(written, **{"arm.friction": 0.25, "arm.present": 0})
    assert [values[f"arm.{joint}.target"] for joint in ("yaw", "pitch", "slide_joint")] == [1, 0.5, 0.1]
    assert [values[f"arm.slide.{key}"] for key in ("mass", "friction", "present")] == [7, 0.25, 0]
    assert len(read_arms(["arm.yaw.angle=1@1", "arm.slide.mass*=2", "arm.target.x=0@1"], written)) == 3
    with pytest.raises(InputError, match="only at the start"):
        read_arms(["arm.initial_position.x=1@1"], written)


@pytest.mark.parametrize("target", ["arm.initial_position", "arm.base.initial_position"])
def test_moving_the_base_carries_every_link(tmp_path, target):
    written = crane(tmp_path, angle=0.4)
    before, after = simulate(written), simulate(written, **{target: evaluate(written)[target] + (1, 2, 3)})
    np.testing.assert_allclose([after[link][:3] - before[link][:3] for link in before], [(1, 2, 3)] * 5)
    assert not any("position" in node.name for node in graph_of(written).without_constant_properties().nodes)


def test_a_loose_object_in_the_file_collides_with_the_robot(tmp_path):
    loose = '<worldbody><body name="cube"><freejoint/><geom size="0.1"/></body></worldbody>'
    *links, cube = crane(tmp_path, extra=loose, fixed=True).bodies
    assert not cube.fixed and {link.assembly for link in links} == {"arm"} != {cube.assembly}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"root": '<joint name="neck" type="ball"/>'}, "neck is a ball joint"),
        ({"extra": '<equality><connect body1="slide" anchor="0 0 0"/></equality>'}, "closed loop"),
        ({"extra": '<equality><joint joint1="yaw" joint2="pitch"/></equality>'}, "yaw mimics another"),
        ({"extra": '<tendon><fixed><joint joint="yaw" coef="1"/></fixed></tendon>'}, "tendons"),
        ({"extra": '<actuator><damper name="d" joint="yaw" ctrlrange="0 1"/></actuator>'}, "actuator d is not"),
        ({"extra": "<oops>"}, "not XML"),
        ({"extra": "<oops/>"}, "malformed.*oops"),
        ({"angles": 1}, "did you mean 'angle'"),
        ({"angle": {"yaww": 1}}, "did you mean 'yaw'"),
        ({"angle": (1, 2)}, "3 joints: yaw, pitch, slide_joint"),
        ({"angle": {"pitch": 3}}, "lower <= angle <= upper"),
        ({"target": {"yaw": 1}}, "no servo"),
    ],
)
def test_what_cannot_be_honoured_is_refused(tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        crane(tmp_path, **arguments)


def test_the_language_loads_no_engine_until_a_file_is_read():
    code = "import sys, butfor.model.language.robots; print({'mujoco', 'trimesh', 'scipy', 'numba'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
