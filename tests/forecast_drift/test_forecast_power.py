from math import sqrt

from .power import shares


def test_noise_alone_is_rarely_called_movement_though_the_raw_sets_suggest_it():
    seeds = 60
    found = shares("noisy", repeats=2, seeds=seeds)
    assert found["beyond_noise"] <= 0.05 + 3 * sqrt(0.05 * 0.95 / seeds)
    assert found["framing_only"] > 0.5
    assert found["five_move"] > 0.9


def test_four_repeats_find_the_swayed_fake():
    assert shares("swayed", repeats=4, seeds=20)["beyond_noise"] >= 0.7
