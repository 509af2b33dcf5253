from butfor import find_scene
from tests.running import run


def test_the_early_stone_is_the_cause_yet_only_taking_both_away_saves_the_bottle():
    scene = find_scene("preemption")()
    groups = run(scene, *scene.default_arms, groups=30)
    seen = {name: groups[f"observational/variables/{name}"] for name in scene.outcomes}
    twins = {name: groups[f"counterfactual/variables/{name}"] for name in scene.outcomes}
    assert seen["fell"].all() and seen["early_hit"].all() and not seen["late_hit"].any()
    assert (twins["fell"] == (1, 1, 0)).all()
    assert (twins["late_hit"] == (1, 0, 0)).all()
    assert (twins["fall_time"][:, 0] > seen["fall_time"] + 0.1).all()
    assert (twins["fall_time"][:, 1] == seen["fall_time"]).all()
