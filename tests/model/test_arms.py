"""The grammar of arms: what people type gives the clean arm, or one message that names the cause."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from butfor.errors import InputError
from butfor.model.arms.resolving import read_arms, read_observation
from butfor.model.expressions.programs import constant_value
from tests.model.examples import playground, run

SCENE = playground()


def arm(text):
    (found,) = read_arms([text], SCENE)
    return found


@pytest.mark.parametrize(
    ("text", "target", "component", "operator", "value", "start", "stop"),
    [
        ("hand=(5,0,0)@0.5:1.0", "hand", None, "=", (5, 0, 0), 0.5, 1),
        ("block3.force=(5,0,0)@1:1.2", "block3.force", None, "=", (5, 0, 0), 1, 1.2),
        ("effort=12", "effort", None, "=", (12,), 0, None),
        ("crate.mass=4@1.0", "crate.mass", None, "=", (4,), 1, None),
        ("crate.position.y=0.3@1.0:2.0", "crate.position", 1, "=", (0.3,), 1, 2),
        ("crate.orientation.z=1@1", "crate.orientation", 3, "=", (1,), 1, None),
        ("ball2.present=False", "ball2.present", None, "=", (0,), 0, None),
        ("effort*=1.5", "effort", None, "*=", (1.5,), 0, None),
        ("effort-=2@1:start+0.5", "effort", None, "-=", (2,), 1, 1.5),
        ("cord.stiffness=2**3", "cord.stiffness", None, "=", (8,), 0, None),
        ("hand[-1]=1", "hand", 2, "=", (1,), 0, None),
    ],
)
def test_an_intervention_has_the_parts_that_were_written(text, target, component, operator, value, start, stop):
    (found,) = arm(text).interventions
    assert (found.target.name, found.target.component, found.operator) == (target, component, operator)
    assert (constant_value(found.value), constant_value(found.start)) == (value, (start,))
    assert (found.stop and constant_value(found.stop)) == (stop and (stop,))


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("  effort = 12.0 ; ", "effort=12"),
        ("hand = [1, 0, 0] @ 0.50 : 1.", "hand=(1,0,0)@0.5:1"),
        ("hand=1,0,0", "hand=(1,0,0)"),
        ("effort=1e-3@0", "effort=0.001"),
        ("effort=.5\n", "effort=0.5"),
        ("ball.present=true", "ball.present=True"),
        ("ball.present=FALSE", "ball.present=False"),
        ("effort=1@0.5s:1500 ms", "effort=1@0.5:1.5"),
        ("effort=1@:2", "effort=1@0:2"),
        ("effort=\N{MINUS SIGN}3", "effort=-3"),
        ("effort\N{NO-BREAK SPACE}\N{MULTIPLICATION SIGN}= 2", "effort*=2"),
        ("None @ 1", "none@1"),
        ("one_of (effort=1, none) @ 1", "one_of(effort=1@1,none@1)"),
        ("effort=Normal(mean = 1.0, std=2)", "effort=Normal(mean=1,std=2)"),
    ],
)
def test_ways_of_typing_one_arm_give_the_same_arm(typed, clean):
    assert arm(typed) == arm(clean) and arm(typed).text == clean


REFUSALS = {
    "": "it is empty",
    "effort": "write TARGET=VALUE",
    "effort==3": "write TARGET=VALUE",
    "do(effort=3)": "write TARGET=VALUE",
    "effort=": "missing",
    "effort=3@": "missing",
    "efort=3": "did you mean 'effort'",
    "crate.mas=3": "did you mean 'crate.mass'",
    "crate.position.q=3": "no variable 'crate.position.q'",
    "crate=3": "which has properties",
    "ball=None": "present=False",
    "effort=1,5": "decimals with a point",
    "effort=1,05": "decimals with a point",
    "effort=3@0,5": "decimals with a point",
    "hand=(1,5,0,0)": "decimals with a point",
    "one_of(effort=1,5,none)": "decimals with a point",
    "effort=Uniform(0,5,1,5)": "decimals with a point",
    "hand=(1 0 0)": "commas",
    "crate.mass=4kg": "leave out units",
    "effort=1,gauge=2": "with ; and not with a comma",
    "hand=(1,0,0),gauge=2": "with ; and not with a comma",
    "hand=(1,0,0": "brackets",
    "hand=5": "a vector of 3, not a number",
    "effort=1@0.5-1.0": "a window is START:STOP",
    "effort=1@0.1:+0.5": r"write :start\+0.5",
    "effort=1@30": "past the end",
    "effort=1@Uniform(1,9):9": "past the end",
    "effort=1@2:1": "holds no frame",
    "effort=1@1:1.001": "holds no frame",
    "effort=1@1@2": "one @",
    "effort=1@crate.position.x": "reduce it with",
    "effort=0/0": "must be a number",
    "effort/=0": "no finite result",
    "crate.mass=0": "above zero",
    "crate.mass*=-1": "above zero",
    "crate.mass=Uniform(-1,1)": "every draw",
    "crate.present=0.5": "True or False",
    "crate.orientation=(0,0,0,0)": "not all zero",
    "crate.initial_position=(0,0,1)@1": "set crate.position instead",
    "hand=(1,0,0)@3": "too late",
    "distance=1@1": "leave out the time",
    "effort=distance": r"factual\(...\) reads",
    "crate.velocity*=2@1:2": "takes no window",
    "floor.mass=1": "floor is fixed",
    "wall.velocity=(1,0,0)": "wall is fixed",
    "bob.position.x=1@1": "joint pivot holds bob",
    "pivot.attached=False@1:2": "cannot be joined again",
    "bob.present=False@1:2": "cannot be joined again",
    "effort=1;effort=2": "one target at one time",
    "effort=sweep(1,1.0)": "given twice",
    "effort=sweep()": "plain list",
    "one_of(effort=1;gauge=2)": "two or more alternatives",
    "effort=one_of(1,2)": "Choice",
    "hue=each_frame(Uniform(0,1))": "goes after the @",
    "hue=1@each_frame(10)": "between 0 and 1",
    "effort=uniform(0,1)": "did you mean 'Uniform'",
    "effort=factual(Normal())": "cannot hold a distribution",
    "effort=print(1)": "no function 'print'",
    "effort='1'": "only numbers and names",
    "effort=crate.__class__": "no variable",
    "effort=(lambda:1)": "not a form",
    "effort=1e999": "larger than",
    "effort=0x" + "f" * 5000: "larger than",
    "effort=" + "1+" * 9000 + "1": "too many characters",
    "effort=" + "(" * 60 + "1" + ")" * 60: "too many nested",
    "effort=Normal(std=" + "-" * 900 + "1)": "too many nested",
    "effort=Normal(shape=1000000000)": "too many numbers",
    "effort=" + "+".join(["sweep(0,1,2,3,4,5,6,7,8,9)"] * 30): "too many arms",
    "effort=" + "*".join(["sweep(0,1,2,3,4,5,6,7,8,9)"] * 3) + ";gauge+=1" * 600: "too many characters in all",
    "effort=1/Normal(shape=True)": "not a vector of 1",
}


@pytest.mark.parametrize("text", REFUSALS, ids=lambda text: text[:40])
def test_a_refusal_names_its_cause(text):
    with pytest.raises(InputError, match=REFUSALS[text]):
        read_arms([text], SCENE)


def test_the_arms_of_a_sweep_share_their_draws():
    arms = read_arms(["effort=sweep(6,9)+Normal()@sweep(1,2)"], SCENE)
    assert [each.doses for each in arms] == [("6", "1"), ("6", "2"), ("9", "1"), ("9", "2")]
    assert len({each.family for each in arms}) == 1
    draws = {node.name for each in arms for node in each.interventions[0].value if node.op == "noise"}
    assert len(draws) == 1


def test_an_event_time_reads_the_observational_rollout():
    found = arm("ball.velocity*=2@first_time(touching(ball,wall))-0.1")
    (reading,) = found.readings
    assert [node.op for node in reading.equation] == ["touching", "first_time"]
    assert [node.op for node in found.interventions[0].start] == ["factual", "constant", "subtract"]


def test_one_of_numbers_its_alternatives():
    found = arm("effort=1;one_of(ball1.mass=9;ball.mass=2,ball2.present=False,none)")
    assert [each.choice for each in found.interventions] == [(0, 0, 1), (1, 0, 3), (1, 0, 3), (1, 1, 3), (1, 2, 3)]


def test_a_firing_chance_is_no_start_time():
    (found,) = arm("hue=Uniform(0,1)@each_frame(0.1)").interventions
    assert (constant_value(found.chance), constant_value(found.start)) == ((0.1,), (0.0,))


@pytest.mark.parametrize(
    ("text", "expected"),
    [("1 < load < 3 and not effort > 5", 1), ("-load**2", -4), ("max(load, effort, 1)", 4), ("1 if load > 2 else 7", 7),
     ("np.linalg.norm((3, effort))", 5), ("(load, effort, 0).y", 4)],
)  # fmt: skip
def test_text_means_what_it_means_in_python(text, expected):
    assert run(read_observation(text, SCENE).equation, {"load": 2, "effort": 4}) == expected


WORDS = (
    "effort hand crate crate.mass crate.position ball wall distance hits time start none pivot.angle gravity .x .w [0] "
    "0 1 2.5 1e-3 inf true -1 s ms ( ) [ ] , ; : @ = += *= /= + - * / ** < == ~ & if else not for in lambda := { } "
    "Normal( Uniform( Choice( Bernoulli( sweep( one_of( factual( each_frame( first_time( touching( final( max( "
    "rotation( shape= p= ... \0 \ud800 1j"
)
ATOMS = "0 1 0.5 2 inf True effort hand crate ball crate.velocity distance hue time start ()"
LEAVES = st.sampled_from(ATOMS.split())
CALLED = (
    "Normal Uniform LogUniform Choice Bernoulli sweep factual each_frame first_time final touching max sum rotation"
)
EXPRESSIONS = st.recursive(
    LEAVES,
    lambda inner: (
        st.builds("{}({})".format, st.sampled_from([*CALLED.split(), ""]), st.lists(inner, max_size=3).map(",".join))
        | st.builds("{}{}{}".format, inner, st.sampled_from(["+", "*", "/", "<", "**", " and ", "- -"]), inner)
        | st.builds(str.format, st.sampled_from(["-{}", "({}).x", "{}[1]", "Normal(shape={})", "(not {})"]), inner)
    ),
    max_leaves=4,
)
CLAUSES = st.builds(
    "{}{}{}{}".format,
    st.sampled_from(["effort", "effort", "hand", "hand.x", "crate.mass", "ball.velocity", "pivot.angle", "distance"]),
    st.sampled_from(["=", "*=", "+="]),
    EXPRESSIONS,
    st.just("") | EXPRESSIONS.map("@{}".format) | st.builds("@{}:{}".format, LEAVES, EXPRESSIONS),
)
SOUP = st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=2), max_size=12).map("".join)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(CLAUSES | SOUP | SOUP.map("effort={}".format) | st.builds("one_of({},{})".format, CLAUSES, CLAUSES))
def test_any_text_is_refused_or_gives_arms_that_their_own_text_reproduces(text):
    try:
        arms = read_arms([text], SCENE)
    except InputError:
        return
    for each in arms:
        assert repr(arm(each.text).interventions) == repr(each.interventions)
