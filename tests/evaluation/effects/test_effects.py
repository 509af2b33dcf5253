"""Effects on scenes without bodies, whose answers have closed forms."""

import json
import tracemalloc

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import butfor as b
from butfor.commands.effects import effects as command
from butfor.evaluation.effects import estimation
from tests.running import made

DATASETS, SIZE = 500, 80


@b.scene(duration=0.2, fps=10, substeps=1)
def linear(s, conceal: bool = False):
    """x has the effect 2 on y, and the slope 3.5 in observation. `walk` adds a unit of variance in each frame."""
    s.z = b.hidden(b.Normal()) if conceal else b.Normal()
    s.x = s.z + b.Normal()
    s.walk = b.previous("walk") + b.each_frame(b.Normal())
    s.y = b.final(2 * s.x + 3 * s.z + s.walk)


def make(tmp_path, scene, *arms, groups=2000, **settings):
    return made(scene, tmp_path / "data", groups=groups, do=arms, **settings)


def covers(estimate, truth):
    return estimate.low <= truth <= estimate.high


def near(estimate, truth):
    """Within 3.9 standard errors."""
    return abs(estimate.value - truth) <= estimate.high - estimate.low + 1e-9


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    arms = ("x=Normal(1,1)", "walk+=Normal(0,1)@0.1", "none@0.1")
    return make(tmp_path_factory.mktemp("many"), linear, *arms, groups=100_000, shard_size=10_000)


def test_intervals_cover_the_truth_and_arms_without_an_average_effect_are_seldom_significant(many):
    runs = [b.effects(many, groups=slice(i * SIZE, (i + 1) * SIZE)) for i in range(DATASETS)]
    dosed, shaken, control = ([run[arm, "y"] for run in runs] for arm in range(3))
    coverage = {
        "average": np.mean([covers(each.average, 2) for each in dosed]),
        "naive": np.mean([covers(each.seen.naive, 3.5) for each in dosed]),
        "bias": np.mean([covers(each.seen.bias, 1.5) for each in dosed]),
        "adjusted": np.mean([covers(each.seen.adjusted, 2) for each in dosed]),
        "repeats": np.mean([covers(each.repeats, 0) for each in shaken]),
    }
    alarms = [np.mean([each.significant for each in arm]) for arm in (control, shaken)]
    print(coverage, alarms)
    assert all(0.92 <= share <= 0.98 for share in coverage.values())
    assert max(alarms) <= 0.07
    assert all(each.spread.changed == 1 for each in shaken)
    assert all(each.significant for each in dosed)


def test_memory_is_flat_at_100_000_groups(many):
    b.effects(many)  # The reader keeps a bounded number of shards open, and these are now among them.
    peaks = []
    for groups in (30_000, 100_000):
        tracemalloc.start()
        result = b.effects(many, groups=slice(groups))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 100_000, "one more number for each group would take 560 kB"
    change = many["counterfactual/variables/y"][:, 0] - many["observational/variables/y"]
    effect = result[0, "y"]
    assert (effect.average.low, effect.average.high) == pytest.approx(
        stats.ttest_1samp(change, 0).confidence_interval()
    )
    assert (effect.spread.lowest, effect.spread.highest) == (change.min(), change.max())
    assert effect.spread.quantiles == pytest.approx(stats.norm(2, 12**0.5).ppf([0.05, 0.25, 0.5, 0.75, 0.95]), abs=0.2)


def test_the_size_of_a_batch_changes_no_estimate(many, monkeypatch):
    whole = b.effects(many, groups=slice(3000))[0, "y"]
    monkeypatch.setattr(estimation, "BATCH_GROUPS", 700)
    parts = b.effects(many, groups=slice(3000))[0, "y"]
    for first, second in [(whole.average, parts.average), (whole.seen.adjusted, parts.seen.adjusted)]:
        assert vars(first) == pytest.approx(vars(second))


def test_a_repeat_is_compared_only_with_a_control_that_has_its_start_and_noise(tmp_path):
    event = "first_time(walk>0)"
    arms = ("x+=1@0.1", "x+=1@0.2", f"x+=1@{event}", "none@0.1", f"none@{event}")
    result = b.effects(make(tmp_path, linear, *arms, repeats=3))
    matched, unmatched, timed = (result[arm, "y"] for arm in range(3))
    assert matched.control == "none@0.1"
    assert (matched.repeats.low, matched.repeats.high) == pytest.approx((2, 2))
    assert matched.spontaneous == pytest.approx(2**0.5, rel=0.05), "frames 1 and 2 have fresh noise"
    assert unmatched.control is unmatched.repeats is None
    assert timed.control == f"none@{event}"
    assert timed.repeats.value == pytest.approx(timed.average.value)
    # By Sparre Andersen's theorem a symmetric walk stays below zero for three steps with probability 5/16.
    assert timed.never_fired == pytest.approx(5 / 16, abs=0.035)
    assert timed.fired.value == pytest.approx(2)
    assert timed.average.value == pytest.approx(2 * (1 - timed.never_fired))
    assert timed.seen is None
    assert "during the rollout" in timed.notes[0]


def test_effects_under_a_filter_are_conditional_except_those_of_redrawn_repeats(tmp_path):
    result = b.effects(make(tmp_path, linear, "x=0", where="z>0", resample="all", repeats=2))
    effect, conditional = result[0, "y"], -2 * (2 / np.pi) ** 0.5
    assert near(effect.average, conditional)
    assert near(effect.seen.adjusted, conditional)
    assert near(effect.repeats, 0)
    assert effect.spontaneous == pytest.approx((25 + 4 + 3) ** 0.5, rel=0.06)
    assert "x=0 -> y, given z>0" in str(result)
    assert "unconditional" in " ".join(result.notes)


def test_no_adjustment_is_offered_after_selecting_on_the_outcome(tmp_path):
    effect = b.effects(make(tmp_path, linear, "x=0", where="y>0", groups=100))[0, "y"]
    assert effect.seen.backdoor is effect.seen.adjusted is None
    assert "the filter selects" in effect.notes[0]


def test_a_hidden_confounder_biases_observation_until_it_is_revealed(tmp_path):
    dataset = make(tmp_path, linear, "x+=0.1", "x=9", "z=1", "x=2*z+Normal(0,1)", set={"conceal": True})
    concealed, revealed = b.effects(dataset), b.effects(dataset, reveal="z")
    assert concealed[0, "y"].average.value == pytest.approx(0.2)
    assert near(concealed[0, "y"].seen.bias, 0.15)
    assert concealed[0, "y"].seen.backdoor is concealed[0, "y"].seen.adjusted is None
    assert concealed[0, "y"].notes == ("no adjusted estimate: no back-door set is observed; it needs z",)
    assert revealed[0, "y"].seen.backdoor == ("z",)
    assert near(revealed[0, "y"].seen.adjusted, 0.2)
    assert concealed[1, "y"].seen.outside == 1
    assert "100% of the doses lie outside the observed range of x" in concealed[1, "y"].notes[1]
    assert concealed[2, "y"].seen is None
    assert revealed[2, "y"].seen.backdoor == ()
    assert near(revealed[2, "y"].seen.adjusted, 5)
    assert revealed[3, "y"].notes == ("no observational estimate: the dose depends on other variables",)


def test_the_back_door_set_leaves_out_mediators_and_colliders_and_fits_a_curved_response(tmp_path):
    @b.scene(duration=0.1, fps=10)
    def tangled(s):
        s.u, s.v, s.z = b.hidden(b.Normal()), b.hidden(b.Normal()), b.Uniform(0, 4)
        s.collider = s.u + s.v + b.Normal(0, 0.1)
        s.x = s.z + 0.2 * s.u + b.Normal(0, 0.2)
        s.twin = 2 * s.z
        s.mediator = s.x**2 + b.Normal()
        s.pair = b.Normal(shape=3) + b.Normal()
        s.y = b.final(s.mediator - 5 * s.z + s.v + s.twin + s.pair.x + 3 * s.pair.y)

    result = b.effects(make(tmp_path, tangled, "x+=0.2", "x=2", "twin=1", "pair.x+=1", "pair=(0,0,0)"))
    shifted, fixed, twin, component, vector = (result[arm, "y"] for arm in range(5))
    assert shifted.seen.backdoor == ("z",)
    assert near(shifted.seen.adjusted, 0.84)
    assert not near(shifted.seen.naive, 0.84)
    assert (fixed.seen.outside, fixed.seen.unmatched > 0.4) == (0, True)
    assert "at like values of z" in fixed.notes[0]
    assert twin.seen.adjusted is None
    assert "twin is a function of z" in twin.notes[0]
    assert component.seen.backdoor == ("pair",)
    assert near(component.seen.adjusted, 1)
    assert near(component.seen.naive, 2.5)
    assert vector.seen is None


def test_curves_show_the_slope_that_is_done_and_the_slope_that_is_seen(tmp_path):
    arms = ("x=sweep(-1,0,2)", "x=Uniform(-2,2)", "x+=Uniform(0,9)@0.1", "x+=sweep(1,3)", "x=z+Normal()")
    swept, drawn, timed, soft = b.effects(make(tmp_path, linear, *arms, groups=4000)).curves

    def slope(points):
        return np.polyfit([each.dose for each in points], [each.outcome.value for each in points], 1)[0]

    assert [each.dose for each in swept.done] == [-1, 0, 2]
    assert [each.effect.value for each in soft.done] == pytest.approx([2, 6])
    assert [slope(curve.done) for curve in (swept, drawn, timed, soft)] == pytest.approx([2] * 4, abs=0.15)
    assert [slope(curve.seen) for curve in (swept, drawn)] == pytest.approx([3.5] * 2, abs=0.15)
    assert timed.seen == soft.seen == ()
    assert sum(each.outcome.groups for each in drawn.done) == 4000


def test_each_alternative_of_one_of_has_its_own_effect(tmp_path):
    effect = b.effects(make(tmp_path, linear, "one_of(x+=1,x-=3,none)", groups=90))[0, "y"]
    values = {text: each.value for text, each in effect.alternatives.items()}
    assert values == pytest.approx({"x+=1": 2, "x-=3": -6, "none": 0})
    assert sum(each.groups for each in effect.alternatives.values()) == 90


def test_necessity_and_sufficiency_are_pearls(tmp_path):
    @b.scene(duration=0.1, fps=10)
    def fire(s):
        s.match, s.dry, s.lightning = b.Bernoulli(0.5), b.Bernoulli(0.6), b.Bernoulli(0.25)
        s.burns = b.ever((s.match & s.dry) | s.lightning)

    result = b.effects(make(tmp_path, fire, "match=False", "match=True", "match=False@0.1", groups=4000))
    withheld, struck, late = (result[arm, "burns"] for arm in range(3))
    assert near(withheld.necessity, 0.6 * 0.75 / (1 - 0.4 * 0.75))
    assert near(struck.sufficiency, 0.6)
    assert withheld.sufficiency.value == struck.necessity.value == late.necessity.value == 0
    assert near(struck.average, 0.5 * 0.6 * 0.75)
    assert near(struck.seen.naive, 0.5 * 0.6 * 0.75)
    assert [each.dose for each in result.curves[0].seen] == [0, 1]


def test_events_that_never_happen_vectors_and_undefined_outcomes_are_all_accounted_for(tmp_path):
    @b.scene(duration=0.2, fps=10)
    def awkward(s):
        s.x, s.level = b.Uniform(-1, 1), b.Uniform(0, 4)
        s.count = b.previous("count") + 1
        s.arrival = b.first_time(s.count > s.level)
        s.place = b.final(s.x * np.array([1, 0, -2]))
        s.root = b.final(np.sqrt(s.x))

    result = b.effects(make(tmp_path, awkward, "level+=1", "x-=0.5", "x=-1"))
    assert result.outcomes == ("arrival happens", "arrival capped", "place.x", "place.y", "place.z", "root")
    assert near(result[0, "arrival happens"].average, -0.25)
    assert near(result[0, "arrival capped"].average, 0.05)
    assert result[0, "arrival capped"].average.groups == 2000
    assert [result[1, f"place.{axis}"].average.value for axis in "xyz"] == pytest.approx([-0.5, 0, 1])
    assert result[1, "root"].undefined == pytest.approx(0.75, abs=0.03)
    assert "leaves out" in result[1, "root"].notes[0]
    assert (result[2, "root"].undefined, result[2, "root"].average, result[2, "root"].significant) == (1, None, False)
    json.dumps(result.as_json(), allow_nan=False)
    assert "no group has the outcome" in str(result)


def test_invalid_rollouts_are_counted_and_rounding_is_no_effect(tmp_path):
    @b.scene(duration=0.2, fps=10)
    def falling(s):
        s.weight = b.Uniform(1, 2)
        s.ball = b.Body(b.Sphere(0.1), mass=s.weight)
        s.depth = b.final(s.ball.position.z * s.weight * 0.7 / s.weight)

    with pytest.raises(b.RunError, match="invalid"):
        make(tmp_path, falling, "weight-=1.3", groups=200)
    effect = b.effects(tmp_path / "data")[0, "depth"]
    light = b.load(tmp_path / "data")["observational/variables/weight"] <= 1.3
    assert (effect.invalid, effect.undefined, effect.average.groups) == (light.mean(), 0, (~light).sum())
    assert (effect.spread.changed, effect.p_value) == (0, 1)


def test_a_single_group_gives_an_effect_with_no_bounds(many):
    result = b.effects(many, groups=slice(1))
    assert result.as_json()["effects"][0]["average"]["high"] is None
    assert "not significant" in str(result)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"outcomes": ["yy"]}, "did you mean 'y'"),
        ({"outcomes": "walk"}, "one value for a rollout"),
        ({"reveal": "z"}, "no hidden variable 'z'"),
        ({"groups": slice(0, 9, 2)}, "unbroken run"),
    ],
)
def test_mistakes_are_named(many, keywords, message):
    with pytest.raises(b.InputError, match=message):
        b.effects(many, **keywords)


def test_the_command_prints_what_the_function_returns(tmp_path):
    dataset = make(tmp_path, linear, "x=1", groups=50, set={"conceal": True})
    arguments = [str(dataset.folder), "--reveal", "z", "--outcome", "y", "--outcome", "x"]
    result = b.effects(dataset, reveal="z", outcomes=["y", "x"])
    assert json.loads(CliRunner().invoke(command, [*arguments, "--json"]).stdout) == result.as_json()
    assert CliRunner().invoke(command, arguments).stdout == f"{result}\n"


def test_what_would_give_a_hidden_value_back_is_neither_adjusted_for_nor_a_node_to_discover(make, table):
    @b.scene(duration=0.1, fps=10)
    def casting(s):
        s.density = b.hidden(b.Uniform(1, 2))
        s.radius = b.Uniform(1, 2)
        s.weight = s.density * s.radius**3
        s.effort = s.weight + b.Normal(0, 1)
        s.reach = b.final(s.effort - s.weight + b.Normal(0, 1))

    dataset = make(casting, groups=60, do="effort+=0.1", repeats=0)
    assert b.effects(dataset)[0, "reach"].seen.backdoor is None
    assert b.effects(dataset, reveal="weight")[0, "reach"].seen.backdoor == ("weight",)
    assert b.score(dataset, table("source,target")).settings["variables"] == ["radius", "effort", "reach"]
