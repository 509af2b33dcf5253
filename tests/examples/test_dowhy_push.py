from examples.dowhy_push import compare


def test_dowhy_recovers_the_effect_only_when_the_load_is_revealed():
    found = compare()
    truth = found["truth"][0]
    _, low, high = found["load revealed"]
    assert 0.8 * truth < low < truth < high < 1.2 * truth
    assert found["load hidden"][2] < 0 < truth
