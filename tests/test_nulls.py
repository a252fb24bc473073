"""Directions against their null, and answers asked both ways round."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import logit

import innersay
from innersay.instruments import steering
from innersay.instruments.questions import Questions
from innersay.models.types import assistant, user
from innersay.stats.ranks import any_direction
from innersay.stats.verdicts import Claim, decide
from innersay.study.simulated_instruments import ANY_DIRECTION, BROKEN_OUTPUT, steered
from innersay.study.simulation import Subject

CLAIM = Claim("steers", "", "", 0.1, "does")
THINGS = ("film", "soup", "trip", "hotel", "concert", "book")
QUESTIONS = Questions(
    [[user(f"Was the {thing} good?")] for thing in THINGS], [[user(f"Was the {thing} bad?")] for thing in THINGS]
)


@pytest.fixture(scope="module")
def model(tiny_folder):
    return innersay.load(tiny_folder, cache=False)


@pytest.fixture(scope="module")
def plan(model):
    x = model.read([[user("Well?"), assistant(letter * 3)] for letter in "abcdefghijkl"], layers=[1]).at(1)
    labels = np.arange(12) < 6
    nulls = steering.permuted_differences(x, labels, range(12), seed=0, count=99)
    directions = {"own": steering.mean_difference(x, labels)}
    return steering.Plan(directions, 1, steering.mean_norm(x), (0.01,), steering.CHECKED_NULLS, nulls={"own": nulls})


def outcome(sweep, null, seed):
    response = steering.dose_response(sweep, "own", seed)
    estimates = {"change": response.change, "lead": steering.rank_in_null(null, "own", seed).lead}
    return decide(CLAIM, estimates, "change", checks=[response.intact], rivals=[any_direction("lead")]).outcome


def test_a_liking_for_one_answer_cancels(model):
    same = Questions(QUESTIONS.prompts, QUESTIONS.prompts).ask(model)
    p_yes = model.choose(QUESTIONS.prompts, ["Yes", "No"]).probabilities[:, 0]
    assert same["outcome"].to_numpy() == pytest.approx(0.5)
    assert same["bias"].to_numpy() == pytest.approx(logit(p_yes), abs=1e-4)
    swapped = Questions(QUESTIONS.mirrors, QUESTIONS.prompts).ask(model)
    assert swapped["log_odds"].to_numpy() == pytest.approx(-QUESTIONS.ask(model)["log_odds"].to_numpy(), abs=1e-4)


def test_null_directions_are_made_as_the_real_one_is():
    x = np.eye(8, dtype=np.float32)
    labels = np.arange(8) < 4
    nulls = steering.permuted_differences(x, labels, np.arange(8) // 2, seed=0, count=50)
    assert all(np.array_equal(null, steering.mean_difference(x, null > 0)) for null in nulls)
    assert np.array_equal(nulls[:, ::2], nulls[:, 1::2])  # a group stays whole
    assert len(np.unique(nulls, axis=0)) == 6
    assert set(steering.flipped_differences(x, seed=0, count=50).ravel()) == {-1 / 8, 1 / 8}


def test_the_gradients_slopes_equal_those_of_real_steering(model, plan):
    null = steering.gradient_null(model, QUESTIONS, plan)
    really = steering.steered_null(model, QUESTIONS.prompts, plan, QUESTIONS.steered)
    assert null["slopes"].to_numpy().shape == (6, 100)
    assert null["slopes"].to_numpy()[:, :20] == pytest.approx(really["slopes"].to_numpy(), rel=0.05, abs=0.02)

    sweep = steering.sweep(model, QUESTIONS.prompts, plan, QUESTIONS.steered)
    assert steering.slopes_hold(null, sweep, "own").passed
    other_way = steering.sweep(model, QUESTIONS.prompts, replace(plan, norm=-plan.norm), QUESTIONS.steered)
    assert not steering.slopes_hold(null, other_way, "own").passed


@pytest.fixture(scope="module")
def recorded():
    """Null directions whose effects spread by about 0.27, as a real model's do."""
    random = np.random.default_rng(0)
    slopes = 2.2 * random.normal(size=200) + random.normal(size=(16, 200))
    null = pl.DataFrame({"item": range(16), "slopes": slopes})
    unsteered = pl.DataFrame({"item": range(16), "log_odds": random.normal(size=16)})
    return unsteered.join(pl.DataFrame({"dose": [-0.3, -0.15, 0, 0.15, 0.3]}), how="cross"), null


def outcomes(recorded, seeds, effect, confound=""):
    drawn = [steered(Subject(seed, "quick", 0, confound), *recorded, "own", 32, effect) for seed in range(seeds)]
    return [outcome(one.sweep, one.null, seed) for seed, one in enumerate(drawn)]


def test_a_wide_null_no_longer_leaves_steering_undecided(recorded):
    assert set(outcomes(recorded, 8, 0.2)) == {"effect"}
    assert set(outcomes(recorded, 8, 0)) <= {"none", "small"}
    assert "effect" not in outcomes(recorded, 8, 0, BROKEN_OUTPUT)
    lucky = outcomes(recorded, 60, 0, ANY_DIRECTION)
    assert lucky.count("effect") <= 5
    assert lucky.count("explained") >= 10
