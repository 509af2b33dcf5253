"""Chains lead from the intervention to exactly the bodies that `moved_from` names, in time and by real links."""

import itertools
import json

import pytest
from click.testing import CliRunner

import butfor as b
from butfor.commands.chains import chains as command
from butfor.datasets.view import StorageLayout, StoredGroups
from butfor.evaluation.chains import trace
from tests.contract.generating import WEDGE, build_scene, random_example
from tests.contract.test_generated import is_accepted
from tests.running import made, run

ARMS = ("speed=1.5", "middle.present=False", "floor.friction=0.3", "far.velocity.y=1@0.5", "speed=factual(speed)")


@b.scene(duration=1)
def relay(s):
    """A ball strikes a second, which strikes a third. A sensor on that pushes a far ball; a slack spring does not."""
    s.speed = b.Uniform(1.9, 2.1)
    s.floor = b.Body(b.Plane(), friction=0)
    for name, x in (("cue", 0), ("middle", 0.5), ("last", 1)):
        s[name] = b.Body(b.Sphere(0.1), position=(x, 0, 0.1), velocity=(0 if x else s.speed, 0, 0), restitution=1)
    s.far = b.Body(b.Sphere(0.1), position=(0, 5, 0.1))
    s.slack = b.Spring(s.cue, s.far, stiffness=1, attached=b.Bernoulli(1e-9))
    s.sensor = b.previous("last.velocity", initial=(0, 0, 0)).x > 0.1
    s.kick = b.Force(s.far, (s.sensor, 0, 0))


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("relay")
    return made(relay, folder, groups=2, do=ARMS)


def nodes(chain):
    return [link.target for link in chain]


def test_a_chain_follows_equations_and_impacts_in_order(dataset):
    chain = b.chains(dataset, 1, "speed=1.5")["far"]
    assert nodes(chain) == ["speed", "cue.initial_velocity", "cue", "middle", "last", "sensor", "kick", "far"]
    kinds = ["intervention", "equation", "physics", "contact", "contact", "equation", "equation", "physics"]
    assert [link.kind for link in chain] == kinds
    speed = dataset[1]["observational/variables/speed"]
    assert [chain[3].frame, chain[4].frame] == pytest.approx([30 * 0.3 / speed, 30 * 0.6 / speed], abs=1.2)


def test_a_contact_that_the_arm_prevents_is_a_link(dataset):
    found = b.chains(dataset, 0, 1)
    assert nodes(found["cue"]) == ["middle.present", "middle", "cue"]
    assert found["cue"][-1].twins == ("observational",)


def test_a_fixed_body_passes_on_its_own_change_without_moving(dataset):
    chain = b.chains(dataset, 0, 2)["cue"]
    assert [(link.target, link.changed) for link in chain] == [
        ("floor.friction", True),
        ("floor", False),
        ("cue", True),
    ]


def test_bodies_that_nothing_reached_have_no_chain(dataset):
    assert [(link.target, link.frame) for chain in b.chains(dataset, 0, 3).values() for link in chain] == [("far", 15)]
    assert b.chains(dataset, 0, 4) == {}


@b.scene(duration=1)
def rolling(s, obstacle: bool = False):
    """A ball rolls without slipping, in the same way whatever its mass, until it meets any obstacle."""
    s.floor = b.Body(b.Plane())
    s.speed = b.Uniform(0.9, 1.1)
    s.ball = b.Body(
        b.Sphere(0.1), position=(0, 0, 0.1), velocity=(s.speed, 0, 0), angular_velocity=(0, 10 * s.speed, 0)
    )
    if obstacle:
        s.other = b.Body(b.Sphere(0.1), position=(0.7, 0, 0.1))
    s.lag = b.final(s.ball.position.x) - s.speed
    s.drift = b.final(s.ball.velocity.z)
    s.trace = 1e-14 * b.final(s.ball.mass * s.ball.velocity.x)


def test_rounding_has_no_chain_and_is_no_effect(tmp_path):
    dataset = made(rolling, tmp_path, groups=8, do=["ball.mass*=5", "speed+=0.1"])
    assert all(b.chains(dataset, group, 0) == {} for group in range(8))
    result = b.effects(dataset)
    assert [result[0, name].spread.changed for name in ("lag", "drift", "trace")] == [0, 0, 1]
    assert b.preview(dataset, tmp_path / "twins.gif", resolution=16).arm == 1


def test_a_mass_that_shows_only_in_an_impact_moves_both_bodies_then(tmp_path):
    dataset = made(rolling, tmp_path, groups=1, do="ball.mass*=5", set={"obstacle": True})
    found = b.chains(dataset, 0, 0)
    impact = 30 * 0.5 / dataset[0]["observational/variables/speed"]
    assert nodes(found["other"]) == ["ball.mass", "ball", "other"]
    assert [found[body][-1].frame for body in ("ball", "other")] == pytest.approx([impact] * 2, abs=1.2)


def test_the_command_prints_every_arm(dataset):
    found = json.loads(CliRunner().invoke(command, [str(dataset.folder), "--json"]).stdout)
    assert tuple(found) == ARMS
    assert found[ARMS[3]]["far"][0]["source"] == ARMS[3]
    assert (
        "middle -> cue  [contact, observational only]"
        in CliRunner().invoke(command, [str(dataset.folder), "--arm", "1"]).stdout
    )


@pytest.mark.parametrize(
    ("group", "arm", "message"), [(2, 0, "no group 2"), (0, 5, "no arm 5"), (0, "speed=1", "did you")]
)
def test_mistakes_are_named(dataset, group, arm, message):
    with pytest.raises(b.InputError, match=message):
        b.chains(dataset, group, arm)


def test_chains_agree_with_moved_from_in_generated_scenes(tmp_path):
    mesh_file = tmp_path / "wedge.obj"
    mesh_file.write_text(WEDGE)
    link_kinds = set()
    for seed in range(40):
        example = random_example(seed)
        scene = build_scene(example, mesh_file)
        groups = run(scene, *(arm for arm in example.arms if is_accepted(arm, scene)), groups=1)
        group = StoredGroups.of_arrays(StorageLayout.of_experiment(groups.experiment), groups)
        graph = b.graph_of(scene)
        for arm, frames in enumerate(groups["counterfactual/moved_from"][0].tolist()):
            found = trace(graph, group, arm)
            assert [found[body.name][-1].frame if body.name in found else -1 for body in scene.bodies] == frames, seed
            for body, chain in found.items():
                assert_sound(chain, body, graph, start=groups["arms/start"][0, arm])
                link_kinds.update(link.kind for link in chain)
    assert link_kinds == {"intervention", "equation", "physics", "contact"}


def assert_sound(chain, body, graph, start):
    edges = {(edge.source, edge.target, edge.kind) for edge in graph.edges}
    assert (chain[0].kind, chain[-1].target) == ("intervention", body)
    assert chain[0].frame >= start
    for before, link in itertools.pairwise(chain):
        assert (before.target, link.target, link.kind) in edges
        assert before.frame <= link.frame
        assert bool(link.twins) == (link.kind == "contact")
