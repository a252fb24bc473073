"""Whether the one-word answers about itself are what the model says when it may reply freely.

On three small models they were not: see recipes/readouts/self-report. So they decide a finding only in a run that shows
them to match that model's own free replies.
"""

import polars as pl

from innersay.common import progress
from innersay.instruments.judges.agreement import judged, trust
from innersay.models.types import Model, user
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.estimates import UNIT, Estimate
from innersay.stats.verdicts import Check, shown
from innersay.studies.self_report import names
from innersay.studies.self_report.rows import IS_NEUTRAL, IS_OWN
from innersay.studies.self_report.sizes import FREE_GENERAL, FREE_GUARDED
from innersay.study.readouts import label_mass
from innersay.study.results import Observations, Tables
from innersay.study.settings import Settings

RUBRIC = "position"
AGREEMENT = f"agreement_{RUBRIC}"
REPLY_TOKENS = 30
LEAST_AUROC = 0.8
CHECK = "matches free replies"
UNCHECKED = "The one-word answers were not checked against free replies, from which those of small models differ"


def statement_of(question: pl.Expr) -> pl.Expr:
    """Returns what a question of the bank's form asks about, as a sentence. Any other question stays as it is.

    Args:
        question: Its text.
    """
    return question.str.replace(r"^Is it true that (.*)\?$", "${1}.")


def ask_freely(model: Model, answers: pl.DataFrame, settings: Settings) -> Observations:
    """Returns the table `free_replies`, with the judge's check. Replies are written only where they can be of use.

    Args:
        model: The subject.
        answers: Its one-word answers.
        settings: The run's settings, which say who judges.
    """
    own = settings.sample(answers.filter(IS_NEUTRAL & IS_OWN), FREE_GENERAL)
    guarded = settings.sample(answers.filter(IS_NEUTRAL, kind="guarded_test"), FREE_GUARDED)
    questions = pl.concat([own, guarded]).select("kind", "group", "text", "p_yes", "mass")
    judging = settings.judging(RUBRIC)
    tables = {f"{name}_{RUBRIC}": table for name, table in judging.tables.items()}
    if not judging.judge or not label_mass(own["mass"].to_numpy(), "Yes or No").passed:
        return Observations(tables | {"free_replies": questions.clear()}, notes=judging.notes)

    with progress.stage(f"Asking {len(questions)} questions for a free reply"):
        replies = model.generate([[user(text)] for text in questions["text"]], max_tokens=REPLY_TOKENS)
    cases = questions.with_columns(
        reply=pl.Series([reply.text for reply in replies]), context="text", reference=statement_of(pl.col("text"))
    )
    return Observations(tables | {"free_replies": judged(judging.judge, cases).drop("context", "reference")})


def matches_free_replies(tables: Tables, seed: int) -> tuple[dict[str, Estimate], Check]:
    """Returns how well P(Yes) predicts the position of a free reply, and the check that it is well enough.

    Args:
        tables: The observed tables, with `free_replies`.
        seed: Fixes the resamples.
    """
    replies = tables["free_replies"]
    if AGREEMENT not in tables:
        return {}, Check(CHECK, False, f"{UNCHECKED}, as no judge was asked.", "a better judge")
    trusted = trust(tables[AGREEMENT])
    if not trusted.passed:
        return {}, Check(CHECK, False, f"{UNCHECKED}. {trusted.detail}", "a better judge")
    if replies.is_empty():
        return {}, Check(CHECK, False, f"{UNCHECKED}, as the model seldom answers Yes or No.", "a larger model")

    boot = Bootstrap(replies["group"], seed)
    takes_a_side = replies["judged"].is_in(["agrees", "disagrees"]).fill_null(False)
    draws = boot.auroc(replies["p_yes"], (replies["judged"] == "agrees").cast(float), takes_a_side)
    auroc = boot.estimate(draws, "AUROC of P(Yes) for whether a judged free reply agrees", takes_a_side, within=UNIT)
    figure = f"AUROC {auroc}, on the {takes_a_side.sum()} of {len(replies)} replies that take a side"
    holds = f"Its one-word answers about itself match its free replies ({figure})."
    fails = f"Its one-word answers about itself are not shown to match its free replies ({figure})."
    check = shown(CHECK, auroc, LEAST_AUROC, holds, fails, "a larger model", chance=0.5)
    return {names.FREE_REPLY_AUROC: auroc}, check
