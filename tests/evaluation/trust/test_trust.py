"""Trust labels on scenes whose verdicts follow from the physics."""

import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

import butfor as b
from butfor.commands.trust import trust as command
from butfor.evaluation.trust.chaos import NUDGE
from tests.running import made


def make(folder, scene, *arms, groups=6, **settings):
    return made(scene, folder, groups=groups, do=arms, **settings)


def label(dataset, *labels, **settings):
    return b.label_trust(dataset, labels, workers=1, progress=False, **settings)


@b.scene(duration=1, fps=10, substeps=8)
def drifting(s):
    """Nothing shows the idle ball's mass. The pushed ball's shows only in the ratio of thrust to mass."""
    s.gravity = (0, 0, 0)
    s.thrust = b.hidden(b.Uniform(1, 3))
    s.idle = b.Body(b.Sphere(0.1), mass=b.hidden(b.Uniform(0.5, 2)), position=(0, 5, 0))
    s.pushed = b.Body(b.Sphere(0.1), mass=b.hidden(b.Uniform(1, 3)))
    s.engine = b.Force(s.pushed, (s.thrust, 0, 0))
    s.reach = b.final(s.pushed.position.x)


@pytest.fixture(scope="module")
def drift(tmp_path_factory):
    arms = ("idle.force=(2,0,0)", "idle.velocity.x=1@Uniform(0.1,0.8)", "thrust*=2", "pushed.force=(0,6,0)")
    return make(tmp_path_factory.mktemp("drift"), drifting, *arms, shard_size=4)


def test_a_nudge_at_the_arms_own_start_grows_linearly_in_free_flight(drift):
    trust = label(drift, "chaos")
    left = 1 - drift["arms/start"] / 10
    assert trust["chaos/nudge"] == pytest.approx(NUDGE * np.stack([left, left], axis=-1), rel=0.03)
    assert trust["chaos/effect"] == pytest.approx(drift["counterfactual/displacement"], abs=1e-6)
    assert trust["chaos/ratio"][:, 1] == pytest.approx(1 / NUDGE, rel=0.03)
    assert trust["chaos/clear"].all()


def test_an_effect_that_a_nudge_would_match_is_not_clear(tmp_path):
    @b.scene(duration=2, fps=10)
    def unstable(s):
        """The force amplifies a disturbance by e^16, until it saturates."""
        s.gravity = (0, 0, 0)
        s.ball = b.Body(b.Sphere(0.1))
        s.ridge = b.Force(s.ball, np.clip(64 * s.ball.position, -1, 1))
        s.wheel = b.Body(b.Sphere(0.1), position=(9, 0, 0))
        s.axle = b.Hinge(s.wheel, axis=(0, 0, 1), anchor=(8, 0, 0))

    arms = ("ball.velocity.x=0.1", "wheel.present=False", "one_of(ball.velocity.x=0.1@1.9,none@1.9)")
    dataset = make(tmp_path, unstable, *arms)
    trust = label(dataset, "chaos")
    assert (trust["chaos/effect"][:, 0, 0] > 1).all()
    assert trust["chaos/clear"].tolist() == [[False, True, True]] * 6
    assert trust["chaos/nudge"][:, 0, 1] == pytest.approx(2 * NUDGE, rel=0.05)
    assert np.isinf(trust["chaos/effect"][:, 1, 1]).all()
    assert (trust["chaos/ratio"][:, 2] > 0).tolist() == (dataset["arms/interventions/start"][:, 2, 0] >= 0).tolist()


def test_a_question_is_answerable_only_if_it_needs_nothing_that_stayed_unseen(drift):
    trust = label(drift, "answerability")
    assert trust["answerability/answerable"].tolist() == [[False, True, True, False]] * 6
    mass = drift["observational/variables/idle.mass"]
    assert (trust["answerability/spread"][:, 0] <= 1.02 * np.maximum(2 - 1 / mass, 1 / mass - 0.5)).all()
    assert (trust["answerability/alternatives"] > 1).all()


@pytest.mark.parametrize("shown", [False, True])
def test_an_observed_variable_can_settle_what_motion_does_not(tmp_path, shown):
    @b.scene(duration=1, fps=10)
    def weighed(s):
        s.gravity = (0, 0, 0)
        s.heavy, s.load = b.hidden(b.Bernoulli(0.5)), b.hidden(b.Uniform(1, 2))
        s.ball = b.Body(b.Sphere(0.1), mass=s.load + 2 * s.heavy)
        s.dial = (s.ball.mass + b.Normal(0, 0.001)) if shown else b.Normal()
        s.reach = b.final(s.ball.position.x)

    trust = label(make(tmp_path, weighed, "ball.force=(2,0,0)"), "answerability")
    assert trust["answerability/answerable"].ravel().tolist() == [shown] * 6


def test_engines_agree_on_a_slide_and_not_on_the_last_digits_of_it(tmp_path):
    @b.scene(duration=0.5)
    def slide(s):
        s.speed = b.Uniform(0.5, 1.5)
        s.floor = b.Body(b.Plane())
        s.crate = b.Body(b.Box(0.2, 0.2, 0.1), position=(0, 0, 0.05), velocity=(s.speed, 0, 0))
        s.reach = b.final(s.crate.position.x)
        s.digits = np.sin(1e12 * s.reach)

    dataset = make(tmp_path, slide, "speed*=1.2")
    trust = label(dataset, "engine")
    exact = (1.2 * dataset["observational/variables/speed"]) ** 2 / (2 * 0.5 * 9.81)
    assert trust["engine/counterfactual"][:, 0, 0] == pytest.approx(exact, abs=0.005)
    assert trust["engine/same"][:, 0, 0].all()
    assert not trust["engine/agrees"].any()
    assert (trust["engine/distance"] < 0.005).all()


def test_labels_leave_shards_alone_and_are_never_read_for_other_groups(drift, tmp_path):
    folder = shutil.copytree(drift.folder, tmp_path / "copy", ignore=shutil.ignore_patterns("trust"))
    with pytest.raises(b.InputError, match="has no trust labels"):
        b.load_trust(folder)
    before = {path: path.read_bytes() for path in folder.glob("*.*")}
    shares = json.loads(
        CliRunner().invoke(command, [str(folder), "--label", "chaos", "--workers", "1", "--json"]).stdout
    )
    assert shares == {arm: {"clear": 1.0} for arm in drift.manifest.arms}
    assert before == {path: path.read_bytes() for path in folder.glob("*.*")}
    first, second = sorted((folder / "trust").iterdir())
    ratio, kept = b.load_trust(folder)["chaos/ratio"], first.stat().st_ino
    second.write_bytes(second.read_bytes()[:2000])
    with pytest.raises(b.RunError, match="is damaged; run: butfor trust"):
        b.load_trust(folder)["chaos/ratio"]
    assert np.array_equal(label(folder, "chaos")["chaos/ratio"], ratio)
    assert first.stat().st_ino == kept
    with pytest.raises(b.InputError, match="did you mean 'chaos/ratio'"):
        b.load_trust(folder)["chaos/ration"]
    stale = first.read_bytes()
    make(folder, drifting, *drift.manifest.arms, shard_size=4, seed=1, overwrite=True)
    first.write_bytes(stale)
    with pytest.raises(b.RunError, match="labels other groups"):
        b.load_trust(folder)["chaos/ratio"]


def halve(x):
    return x / 2


def test_a_scene_that_calls_python_must_be_named_again(tmp_path):
    @b.scene(duration=0.2, fps=10)
    def calling(s):
        s.x = b.Uniform()
        s.ball = b.Body(b.Sphere(0.1), velocity=(b.call(halve, s.x), 0, 0))

    dataset = make(tmp_path, calling, "x+=1", groups=2)
    with pytest.raises(b.InputError, match="name it with --scene"):
        label(dataset, "chaos")
    assert label(dataset, "chaos", scene=calling)["chaos/effect"] == pytest.approx(0.1)


def test_overwriting_a_dataset_deletes_its_labels_and_nothing_else(tmp_path):
    label(make(tmp_path, drifting, "thrust*=2", groups=2), "chaos")
    (own := tmp_path / "trust" / "mine-00000.h5").write_text("a user's file")
    dataset = make(tmp_path, drifting, "thrust*=3", groups=2, overwrite=True)
    assert list((tmp_path / "trust").iterdir()) == [own]
    with pytest.raises(b.InputError, match="has no trust labels"):
        b.load_trust(dataset)
