"""Each example, run in full, shows what the manual says that it shows."""

import pytest
import torch

from examples import confounded_push, confused_imitation, spring_graphs

torch.set_num_threads(1)


def test_observation_gets_the_effect_of_effort_backwards_and_intervention_gets_it_right(tmp_path):
    observed, intervened, simulated = confounded_push.main(tmp_path).values()
    assert observed < -0.5 and simulated > 0.5
    assert intervened == pytest.approx(simulated, rel=0.15)


def test_the_lamp_confuses_an_imitator_until_it_is_intervened_on(tmp_path):
    expert, blind, confused, repaired = confused_imitation.main(tmp_path).values()
    assert expert <= 0.01
    assert confused > 2 * max(blind, repaired)


def test_a_graph_network_carries_over_to_more_balls(tmp_path):
    for (falling, _), (unwired, _), (wired, _) in zip(*spring_graphs.main(tmp_path).values(), strict=True):
        assert wired < min(falling, unwired) / 4
