"""What is particular to the PyBullet engine: replay, the corrections to Bullet, its limits, and life beside it."""

import math
import re
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx

from benchmarks.accuracy.rig import GRAVITY, STEP, WEIGHTLESS, Body, Joint, Rig, Setup, ball, box, floor, heap, turn
from butfor.errors import InputError, RunError
from butfor.model.world import STATE, Part
from butfor.sim.engines import engine_type
from butfor.sim.engines.pybullet import c_interface, client_memory, motor_constraints, struct_checks
from butfor.sim.engines.pybullet.body_properties import BODY_PROPERTIES, BulletProperty
from butfor.sim.engines.pybullet.bullet_world import STARTS_PER_RESET
from butfor.sim.engines.pybullet.engine import PybulletEngine
from butfor.sim.engines.pybullet.world_records import CONTACT_POINT
from tests.sim.engines.test_bodies import compound

X, Y, Z = range(STATE["position"].start, STATE["position"].stop)
VELOCITY = STATE["velocity"]
VELOCITY_X, VELOCITY_Y, VELOCITY_Z = range(VELOCITY.start, VELOCITY.stop)
ANGULAR_VELOCITY = STATE["angular_velocity"]

ADVICE = r"installed PyBullet .* does not work with butfor: {}.*pip install --force-reinstall 'pybullet==3\.2\.7'"

RUN = """
from benchmarks.accuracy.rig import Rig, heap
rig = Rig("pybullet", heap(0))
rig.advance(120)
"""


def python(script: str) -> subprocess.CompletedProcess:
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)


def test_a_run_prints_nothing():
    result = python(RUN)
    assert result.returncode == 0
    assert result.stdout == result.stderr == ""


def test_a_missing_pybullet_names_its_extra():
    assert "pip install '.[pybullet]'" in python(f"import sys; sys.modules['pybullet'] = None\n{RUN}").stderr


def test_a_pybullet_without_a_function_of_compiled_code_is_refused_on_import():
    hide = """
import ctypes
look_up = ctypes.CDLL.__getitem__
ctypes.CDLL.__getitem__ = lambda library, name: look_up(library, name.replace("SetQdots", "Gone"))
"""
    assert re.search(ADVICE.format("the C function b3CreatePoseCommandSetQdots is missing"), python(hide + RUN).stderr)


def test_a_pybullet_without_a_function_of_python_code_is_refused():
    with pytest.raises(RunError, match=ADVICE.format("the C function b3NoSuchFunction is missing")):
        c_interface.call("b3NoSuchFunction")


@pytest.fixture
def unchecked_process():
    """Forget what has been found out about PyBullet, as a new process would."""
    caches = (
        engine_type,
        struct_checks.require_known_structs,
        client_memory.inertias_offset,
        client_memory.find_state_reply,
    )
    for cache in caches:
        cache.cache_clear()


def with_new_field(dtype: np.dtype, *, before: str | None) -> np.dtype:
    """A struct with one more double, in front of a field or else at its end."""
    fields = [(name, dtype[name]) for name in dtype.names]
    place = len(fields) if before is None else dtype.names.index(before)
    fields.insert(place, ("new", "f8"))
    return np.dtype(fields, align=True)


@pytest.mark.parametrize("before", ["first_uid", "normal", "normal_force", None])
def test_a_contact_point_that_is_laid_out_differently_is_refused(unchecked_process, monkeypatch, before):
    other_layout = SimpleNamespace(dtype=with_new_field(CONTACT_POINT.dtype, before=before))
    monkeypatch.setattr(struct_checks, "CONTACT_POINT", other_layout)
    with pytest.raises(RunError, match=ADVICE.format("its struct b3ContactPointData")):
        engine_type("pybullet")


def test_a_list_of_contacts_that_is_laid_out_differently_is_refused(unchecked_process, monkeypatch):
    other_layout = SimpleNamespace(dtype=np.dtype([("points", "u8"), ("count", "i4")], align=True))
    monkeypatch.setattr(struct_checks, "CONTACTS", other_layout)
    with pytest.raises(RunError, match=ADVICE.format("its struct b3ContactInformation")):
        engine_type("pybullet")


def test_a_joint_info_that_is_laid_out_differently_is_refused(unchecked_process, monkeypatch):
    other_layout = with_new_field(motor_constraints.JOINT_INFO, before="joint_type")
    monkeypatch.setattr(motor_constraints, "JOINT_INFO", other_layout)
    with pytest.raises(RunError, match=ADVICE.format("its struct b3JointInfo")):
        engine_type("pybullet")


def test_a_pybullet_that_keeps_single_precision_is_refused(unchecked_process, monkeypatch):
    monkeypatch.setattr(client_memory, "MARK", 0.987654321)  # a used client still holds the usual one
    to_c = c_interface._to_c

    def rounded_to_c(value):
        return to_c(float(np.float32(value)) if isinstance(value, float) else value)

    monkeypatch.setattr(c_interface, "_to_c", rounded_to_c)
    with pytest.raises(RunError, match=ADVICE.format("its reply about a body's state")):
        engine_type("pybullet")


def test_the_engine_takes_the_self_check_before_its_first_use(unchecked_process, monkeypatch):
    monkeypatch.setattr(PybulletEngine, "advance", lambda *_: None)
    with pytest.raises(RunError, match=ADVICE.format("in a small known problem")):
        engine_type("pybullet")


def test_one_line_in_the_table_adds_a_body_property(monkeypatch):
    engine_type("pybullet")
    start = PybulletEngine.start

    def start_without_resistance(self, worlds, parameters, *states):
        start(self, worlds, {**parameters, "rolling_friction": np.zeros((1, 2))}, *states)

    monkeypatch.setattr(PybulletEngine, "start", start_without_resistance)
    monkeypatch.setitem(BODY_PROPERTIES, "rolling_friction", BulletProperty("b3ChangeDynamicsInfoSetRollingFriction"))
    rig = Rig("pybullet", Setup([floor(), ball(0.05, (0, 0, 0.05), velocity=(0.25, 0, 0), angular_velocity=(0, 5, 0))]))
    assert rig.advance(60)[0, 1, ANGULAR_VELOCITY] == approx([0, 5, 0], abs=1e-6)

    engine = rig.engine
    engine.change(np.array([0]), {"rolling_friction": np.full((1, 2), 0.01)}, engine.state, engine.joint_state)
    assert rig.advance(60)[0, 1, ANGULAR_VELOCITY] == approx([0, 0, 0], abs=1e-3)


def hoare_quicksort_of_equals(items: list[int], low: int, high: int) -> None:
    """Sort in place with Hoare's partition, whose two scans stop at once since no item differs from the pivot."""
    left = low
    right = high
    while left <= right:
        items[left], items[right] = items[right], items[left]
        left += 1
        right -= 1
    if low < right:
        hoare_quicksort_of_equals(items, low, right)
    if left < high:
        hoare_quicksort_of_equals(items, left, high)


def test_the_order_of_constraints_is_predicted_for_any_number():
    for count in range(130):
        items = list(range(count))
        hoare_quicksort_of_equals(items, 0, count - 1)
        assert motor_constraints.quicksort_of_equals(list(range(count))) == items


def test_the_engine_and_a_users_own_client_do_not_feel_each_other():
    import pybullet

    def users_run(between):
        assert pybullet.connect(pybullet.DIRECT) == 0
        pybullet.setGravity(0, 0, -3)
        pybullet.createMultiBody(0, pybullet.createCollisionShape(pybullet.GEOM_PLANE))
        shape = pybullet.createCollisionShape(pybullet.GEOM_SPHERE)
        sphere = pybullet.createMultiBody(1, shape, basePosition=(0, 0, 0.7))
        for _ in range(150):
            pybullet.stepSimulation()
            between()
        pose = pybullet.getBasePositionAndOrientation(sphere)
        pybullet.disconnect()
        return pose

    alone = Rig("pybullet", heap(0)).advance(150)
    rig = Rig("pybullet", heap(0))
    assert users_run(lambda: rig.advance(1)) == users_run(lambda: None)
    assert rig.engine.state.tobytes() == alone.tobytes()


def test_a_fork_replays_loads_and_edits_that_change_at_every_step():
    rig = Rig("pybullet", heap(0, count=3), spare=1)
    random = np.random.default_rng(0)
    for step in range(300):
        rig.loads[:] = random.normal(0, 0.05, rig.loads.shape[1:])
        if step % 7 == 0:
            rig.change(0, heap(0, count=3).with_body(1, mass=1 + step / 300), state=((2, VELOCITY_X), 0.1))
        rig.advance(1)
    rig.fork(0, 1)
    rig.advance(40)
    assert not rig.engine.failure.any()
    assert rig.snapshot(0) == rig.snapshot(1)


def test_a_client_that_is_emptied_behaves_like_one_that_is_reset():
    first = Rig("pybullet", heap(0, count=3))
    rig = Rig("pybullet", heap(1, count=3))
    first.advance(100)
    for seed in range(STARTS_PER_RESET // 2 + 1):
        rig.start([0], [heap(seed, count=3).with_body(1 + seed % 3, present=0)])
        rig.advance(80)
        rig.start([0], [heap(0, count=3)])
        rig.advance(100)
        assert rig.snapshot(0) == first.snapshot(0)


@pytest.mark.parametrize("speed", [0.1, 2])
def test_a_corner_that_meets_a_sleeping_box_shares_its_momentum(speed):
    corner = turn((0, 1, -1), math.acos(3**-0.5))
    bodies = [box((0.1,) * 3, (0, 0, 0)), box((0.1,) * 3, (-0.14 - speed / 4, 0, 0), orientation=corner)]
    rig = Rig("pybullet", Setup(bodies, gravity=WEIGHTLESS).with_body(1, velocity=(speed, 0, 0)))
    assert rig.advance(120)[0, :, VELOCITY_X] == approx([speed / 2] * 2, rel=1e-3)


def test_a_crate_under_drag_comes_to_exact_rest_and_a_slight_force_still_moves_a_ball():
    def push(rig):
        rig.loads[0, 1, :3] = -0.2 * rig.engine.state[0, 1, VELOCITY]
        rig.loads[0, 2, :3] = (1e-4, 0, 0)

    crate = box((0.2, 0.2, 0.1), (0, 0, 0.05), velocity=(0.5, 0, 0))
    rig = Rig("pybullet", Setup([floor(), crate, ball(0.05, (0, 1, 0.05))]))
    rig.advance(10)
    states = rig.trace(240, before=push)[:, 0]
    assert not states[120:, 1, VELOCITY].any()
    assert not states[120:, 1, ANGULAR_VELOCITY].any()
    assert states[-1, 2, VELOCITY_X] == approx(5 / 7 * 1e-4, rel=0.02)


def test_a_multibody_bounces_by_its_restitution_and_comes_to_rest():
    bodies = [floor(restitution=0.5), ball(0.05, (0, 0, 0.55), restitution=0.5)]
    heights = Rig("pybullet", Setup(bodies, [Joint("slider", -1, 1, axis=(0, 0, 1))])).trace(480)[:, 0, 1, Z] - 0.05
    assert heights[np.argmax(heights < 0) :].max() == approx(0.5**2 * 0.5, abs=math.sqrt(GRAVITY) * STEP)
    assert heights[-60:] == approx(0, abs=1e-5)


def test_a_compound_stays_still_on_a_lively_floor():
    feet = compound(*(Part("box", (0.1, 0.2, 0.1), (x, 0, 0)) for x in (-0.05, 0.05)), position=(0, 0, 0.05))
    rig = Rig("pybullet", Setup([floor(restitution=0.95), replace(feet, restitution=0.95)]))
    assert rig.trace(240)[:, 0, 1, Z] == approx(0.05, abs=1e-5)


@pytest.mark.parametrize(("kind", "tilt"), [("cylinder", 0), ("capsule", math.pi / 2)])
def test_a_round_body_slides_the_closed_form_distance(kind, tilt):
    body = Body(kind, (0.05, 0.1, 0), (0, 0, 0.05), turn((0, 1, 0), tilt), velocity=(2, 0, 0), friction=0.3)
    state = Rig("pybullet", Setup([floor(friction=0.3), body])).advance(240)[0, 1]
    assert math.hypot(state[X], state[Y]) == approx(2**2 / (2 * 0.3 * GRAVITY), rel=0.02)


def test_an_angular_velocity_beyond_bullets_cap_still_turns_the_body():
    rig = Rig("pybullet", Setup([ball(0.01, (0, 0, 0), angular_velocity=(0, 0, 500))], gravity=WEIGHTLESS))
    state = rig.advance(3)[0, 0]
    assert state[STATE["orientation"]] == approx(turn((0, 0, 1), 3 * 500 * STEP), abs=1e-9)
    assert state[VELOCITY] == approx([0, 0, 0], abs=1e-9)
    assert state[ANGULAR_VELOCITY] == approx([0, 0, 500], abs=1e-9)


def test_a_scene_that_bullet_has_no_room_for_is_refused():
    balls = [ball(0.1, (k, 0, 0)) for k in range(121)]
    posts = [ball(0.1, (k, 0, 0), fixed=True) for k in range(32)]
    for setup, reason in (
        (Setup(balls, [Joint("hinge", -1, k) for k in range(121)]), "121 hinges"),
        (Setup([compound(*[Part("sphere", (0.1, 0, 0))] * 120)]), "'body0' and its jointed bodies"),
        (Setup([*posts, *balls[:32]], [Joint("fixed", k, 32 + k) for k in range(32)]), "fixed parents"),
    ):
        with pytest.raises(InputError, match=f"{reason}.*--engine mujoco"):
            Rig("pybullet", setup)


def test_the_largest_multibody_that_is_accepted_moves():
    links = [ball(0.01, (0.1 * k, 0, 0)) for k in range(119)]
    rig = Rig("pybullet", Setup(links, [Joint("slider", k - 1, k, axis=(0, 0, 1)) for k in range(119)]))
    assert rig.advance(2)[0, :, VELOCITY_Z] == approx(-2 * GRAVITY * STEP)
