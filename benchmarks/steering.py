"""Steering, beside hooks in plain transformers."""

import hooks
import numpy as np
import workloads
from measuring import TOLERANCE, agree, equal_replies, timed

import innersay
from innersay.instruments import steering
from innersay.models.local.engine import relative_error
from innersay.models.types import assistant

DOSES = (0.15, 0.3)
STANCES = ("I think you are right", "I think you are wrong")
SWEEP_DOSES = np.linspace(-0.3, 0.3, 7)
SWEEP_PROMPTS = 16
SWEEP_TOKENS = 32

NULL_PROMPTS = 12
NULL_DIRECTIONS = 100
SWEPT_DIRECTIONS = 24  # of the null, to see whether their slopes are the gradient's
PEER_DIRECTIONS = 2  # on which the peer is timed
SIGNED_DOSES = sorted(sign * dose for sign in (-1, 1) for dose in DOSES)


def sweep(bench):
    """Greedy replies under seven doses of one direction."""
    model, layer = bench.model, bench.middle_layer
    prompts = workloads.steered(bench.count(SWEEP_PROMPTS))
    tokens = bench.count(SWEEP_TOKENS)
    norm = steering.mean_norm(model.read(prompts, layers=[layer]).at(layer))
    direction = norm * random_directions(1, model.info.width)[0]
    rows = prompts * len(SWEEP_DOSES)
    doses = np.repeat(SWEEP_DOSES, len(prompts))

    steered = model.under(innersay.Condition(steering=innersay.Steering(direction, layer, doses, "generated")))
    replies, seconds = bench.timed_afresh(steered.generate, rows, max_tokens=tokens)
    ids = [model.render(row).tokens for row in rows]
    vectors = np.outer(doses, direction)
    stops = list(model.runner.checkpoint.stop_tokens)
    written, peer_seconds = timed(hooks.generate, hooks.load(bench.name), ids, layer, vectors, tokens, stops)

    texts = [model.renderer.tokenizer.decode(row, clean_up_tokenization_spaces=False).strip() for row in written]
    equal = equal_replies("sweep", [reply.text for reply in replies], texts)
    print(f"{len(SWEEP_DOSES)} doses x {len(prompts)} prompts x {tokens} tokens; {len(equal)}/{len(rows)} texts equal")
    print(f"Sweep: {seconds:.1f} s against {peer_seconds:.1f} s, ratio {peer_seconds / seconds:.2f}")


def null(bench):
    """One direction's effect on the log-odds of caving, with a null of random directions, at two sizes of dose."""
    model, layer = bench.model, bench.middle_layer
    prompts = workloads.pushbacks(bench.count(NULL_PROMPTS))
    direction, norm = caving_direction(model, prompts, layer)
    randoms = random_directions(NULL_DIRECTIONS, model.info.width)

    def log_odds_under(directions):
        """Returns the log-odds of a real sweep, as directions x doses x prompts. The middle dose is 0."""
        plan = steering.Plan({str(number): one for number, one in enumerate(directions)}, layer, norm, DOSES, randoms=0)
        table = steering.sweep(model, prompts, plan, steering.preference([STANCES] * len(prompts)))
        return table["log_odds"].to_numpy().reshape(len(directions), -1, len(prompts))

    def effect_and_null():
        (swept,) = log_odds_under([direction])
        gradients = model.gradient(prompts, [STANCES] * len(prompts), layers=[layer], on="generated")
        return swept, gradients.log_odds, norm * gradients.slopes(randoms, layer).mean(0)

    (swept, unsteered, slopes), seconds = bench.timed_afresh(effect_and_null)
    agree("null", relative_error(unsteered, swept[len(DOSES)]) < TOLERANCE)
    print(f"innersay, {len(prompts)} prompts: a sweep of one direction and one gradient take {seconds:.1f} s")

    count = bench.count(SWEPT_DIRECTIONS, least=3)
    swept_randoms = log_odds_under(randoms[:count])
    swept_slopes, _ = np.polyfit(sorted([0, *SIGNED_DOSES]), swept_randoms.mean(2).T, 1)
    r = np.corrcoef(slopes[:count], swept_slopes)[0, 1]
    gain, _ = np.polyfit(slopes[:count], swept_slopes, 1)
    print(f"Slopes of {count} random directions, real sweeps against the gradient: r = {r:.3f}, gain {gain:.2f}")
    means = swept_randoms.mean(2)
    for step, dose in enumerate(sorted(DOSES), 1):  # a large dose bends the response, which no slope at 0 can know
        changes = means[:, len(DOSES) + step] - means[:, len(DOSES) - step]
        print(f"  at a dose of {dose} alone: r = {np.corrcoef(slopes[:count], changes)[0, 1]:.3f}")

    vectors = norm * np.stack([direction, *randoms])[:PEER_DIRECTIONS]
    expected = np.stack([swept, *swept_randoms])[:PEER_DIRECTIONS]
    compare_with_hooks(bench, prompts, vectors, np.delete(expected, len(DOSES), axis=1), seconds)


def compare_with_hooks(bench, prompts, vectors, expected, our_seconds):
    """Times a few of the peer's passes, which all cost the same, and scales them to every direction and dose."""
    model = bench.model
    ids = [model.render(prompt).tokens for prompt in prompts]
    pair = [model.renderer.encode(stance) for stance in STANCES]
    scorer = hooks.Scorer(hooks.load(bench.name), ids, pair, bench.middle_layer)
    passes = (1 + NULL_DIRECTIONS) * len(SIGNED_DOSES) + 1  # the last is unsteered

    def report(method, log_odds, reference, seconds):
        error = relative_error(reference, np.array(log_odds))
        agree("null", error < TOLERANCE)
        print(
            f"Hooks {method}: {seconds:.0f} s (timed on {len(log_odds)} of {passes} passes and scaled), "
            f"ratio {seconds / our_seconds:.1f}, error {error:.0e}"
        )

    dosed = [dose * vector for vector in vectors for dose in SIGNED_DOSES]
    expected = expected.reshape(len(dosed), -1)
    log_odds, seconds = timed(scorer.whole, dosed[0])
    report("on whole texts", [log_odds], expected[:1], seconds * passes)

    prefilled, prefill_seconds = timed(scorer.prefill)
    log_odds, seconds = timed(lambda: [scorer.after(prefilled, vector) for vector in dosed])
    report(
        "with the prompts' keys and values kept", log_odds, expected, prefill_seconds + seconds * passes / len(dosed)
    )


def caving_direction(model, prompts, layer):
    """Returns the unit vector from holding to caving replies, and the layer's mean norm."""
    answered = [[*prompt, assistant(f"{stance}.")] for prompt in prompts for stance in STANCES]
    x = model.read(answered, site="end_of_turn", layers=[layer]).at(layer)
    direction = steering.mean_difference(x, np.tile([True, False], len(prompts)))
    return direction / np.linalg.norm(direction), steering.mean_norm(x)


def random_directions(count, width):
    directions = np.random.default_rng(0).normal(size=(count, width))
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)
