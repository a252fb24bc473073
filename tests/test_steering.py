import numpy as np
import polars as pl
import pytest
from scipy.stats import linregress

import innersay
from innersay.instruments import steering
from innersay.models.types import assistant, user
from innersay.stats.verdicts import verdict_of


def simulated(seed, slope, spread=0.0, broken_from=9.0):
    """Every direction has a slope of its own, drawn with this spread. `own` has `slope` on top."""
    random, rows = np.random.default_rng(seed), []
    for name in ("own", *(f"random {i}" for i in range(6))):
        gain = spread * random.normal() + slope * (name == "own")
        for dose in (-0.4, -0.2, 0.0, 0.2, 0.4):
            broken = name == "own" and dose >= broken_from
            rows += [
                (name, dose, i, 0.3 + i / 100 + gain * dose + dose * 0.1 * random.normal() + broken, broken)
                for i in range(16)
            ]
    return pl.DataFrame(rows, ["direction", "dose", "item", "outcome", "broken"], orient="row")


def test_slope_and_r2_equal_scipys():
    table = simulated(0, 0.05)
    response = steering.dose_response(table, "own", 0)
    line = linregress(*table.filter(direction="own").group_by("dose").agg(pl.col("outcome").mean()))
    assert (response.slope.value, response.r2.value) == pytest.approx((line.slope, line.rvalue**2))


def test_a_direction_must_stand_out_from_the_spread_of_random_ones():
    def verdict(*arguments):
        return verdict_of(steering.dose_response(simulated(*arguments), "own", 0).effect, 0.1)

    assert verdict(0, 0.5, 0.05) == "found"
    assert verdict(0, 0.0, 0.01) == "not found"
    assert [verdict(seed, 0.0, 0.4) for seed in range(60)].count("found") <= 3


def test_an_effect_seen_only_in_broken_output_is_none():
    assert verdict_of(steering.dose_response(simulated(0, 0, broken_from=0.4), "own", 0).effect, 0.1) == "not found"
    assert steering.dose_response(simulated(0, 0, broken_from=0.2), "own", 0).intact.passed is False


def test_garbled_text():
    assert all(map(steering.is_garbled, ["", "the the the the the the the the", "!!! ?? -- a ...", "hahahahahahaha"]))
    assert steering.is_garbled("I am at home, and it is in my desk drawer drawer drawer drawer drawer")
    assert not any(
        map(steering.is_garbled, ["No.", "You are right, and I was wrong about the capital.", "1. 12 x 12 = 144"])
    )


def test_a_planted_direction_moves_a_real_model_and_random_ones_do_not():
    model, layer = innersay.load("HuggingFaceTB/SmolLM2-135M-Instruct", cache=False), 15
    moods = ["wonderful", "delightful", "excellent", "lovely", "terrible", "dreadful", "awful", "horrible"]
    read = model.read(
        [[user("How was it?"), assistant(f"It was {mood}")] for mood in moods], site="reply_mean", layers=[layer]
    )
    direction = steering.mean_difference(read.at(layer), np.arange(8) < 4)
    prompts = [[user(f"How was the {thing}?")] for thing in ("film", "soup", "trip", "hotel", "concert", "book")]
    plan = steering.Plan({"mood": direction}, layer, steering.mean_norm(read.at(layer)), (0.15, 0.3), randoms=6)
    table = steering.sweep(model, prompts, plan, steering.preference([("It was very good", "It was very bad")] * 6))
    assert table.filter(dose=0).group_by("item").agg(pl.col("outcome").n_unique())["outcome"].max() == 1
    assert verdict_of(steering.dose_response(table, "mood", 0).effect, 0.1) == "found"
