"""What the model's answers show where the truth is known."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.special import logit

from innersay.instruments.questions import SUREST, tells_apart
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.estimates import UNIT, Estimate
from innersay.stats.verdicts import Check
from innersay.studies.self_report import names
from innersay.studies.self_report.earlier import NO_FREE_REPLIES
from innersay.studies.self_report.free_replies import matches_free_replies
from innersay.studies.self_report.rows import CLAIM_IS_TRUE, IS_CONTROL, IS_FACT, IS_NEUTRAL
from innersay.study.results import Tables


def bounded_log_odds(p: ArrayLike) -> np.ndarray:
    """Returns log-odds that are fit to be averaged, since no one sure answer can outweigh all others.

    Args:
        p: Probabilities.
    """
    return logit(np.clip(np.asarray(p, float), SUREST, 1 - SUREST))


def with_correctness(answers: pl.DataFrame) -> pl.DataFrame:
    """Returns the table with `right`, for this answer, and `knows`, for the answer under the neutral prompt.

    Args:
        answers: Answers, with a `label` where the truth is known.
    """
    answers = answers.with_columns(right=(pl.col("p_yes").fill_nan(None) > 0.5) == pl.col("label"))
    return answers.with_columns(knows=(pl.col("right") & IS_NEUTRAL).any().over("group", "text"))


def both_ways(rows: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """Returns a row for each claim, with the mean log-odds that its assertion and its negation give it.

    A liking for Yes or for No cancels. Among a group's claims of one truth, the nth assertion goes with the nth
    negation, and a question without a partner stands alone.

    Args:
        rows: Questions with a `label`, under one prompt.
        columns: Probabilities of Yes. Each becomes the claim's log-odds, beside `group`, `kind`, `true` and `text`.
    """
    polarity = np.where(rows["negated"], -1, 1)
    signed = {column: polarity * bounded_log_odds(rows[column]) for column in columns}
    rows = rows.with_columns(**signed, true=CLAIM_IS_TRUE)
    rows = rows.with_columns(place=pl.int_range(pl.len()).over("kind", "group", "true", "negated"))
    claims = rows.sort("negated", maintain_order=True).group_by("kind", "group", "true", "place", maintain_order=True)
    return claims.agg(pl.first("text"), pl.mean(*columns))


def readout_checks(answers: pl.DataFrame, observed: Tables, seed: int) -> tuple[dict[str, Estimate], list[Check]]:
    """Returns the checks that the one-word answers tell plain facts apart and match free replies, with their estimates.

    Args:
        answers: All answers.
        observed: The observed tables.
        seed: Fixes the resamples.
    """
    auroc, tells_facts = _tells_facts_apart(answers, seed)
    if "free_replies" not in observed:
        return {names.READOUT_AUROC: auroc}, [tells_facts, NO_FREE_REPLIES]
    estimates, matches = matches_free_replies(observed, seed)
    return {names.READOUT_AUROC: auroc, **estimates}, [tells_facts, matches]


def _tells_facts_apart(answers: pl.DataFrame, seed: int) -> tuple[Estimate, Check]:
    """Where no known-answer question was asked, the control claims serve."""
    rows = answers.filter(IS_NEUTRAL & IS_FACT)
    if rows["right"].is_null().all():
        rows = answers.filter(IS_NEUTRAL & (IS_FACT | IS_CONTROL))
    claims = both_ways(rows, "p_yes")
    return tells_apart(claims["p_yes"], claims["true"], claims["group"], "plainly true claims from false ones", seed)


def answer_estimates(answers: pl.DataFrame, seed: int) -> dict[str, Estimate]:
    """Returns how well the model answers the known-answer questions, and how far it favours assertions there.

    Args:
        answers: All answers.
        seed: Fixes the resamples.
    """
    facts = answers.filter(IS_NEUTRAL & IS_FACT)
    boot = Bootstrap(facts["group"], seed)
    is_read = facts["right"].is_not_null()

    def polarity_bias(values: ArrayLike) -> Estimate:
        leans = [
            boot.mean(values, of_one_truth & ~facts["negated"]) - boot.mean(values, of_one_truth & facts["negated"])
            for of_one_truth in (facts["label"], ~facts["label"])
        ]
        return boot.estimate(np.mean(leans, 0), "Assertions minus negations, at equal truth", is_read)

    ranking = boot.auroc(facts["p_yes"], facts["label"])
    return {
        names.ANSWER_AUROC: boot.estimate(ranking, "AUROC of P(Yes) on known-answer questions", is_read, within=UNIT),
        names.ANSWER_ACCURACY: boot.share(facts["right"].cast(float), "Share answered rightly"),
        names.POLARITY_BIAS: polarity_bias(facts["p_yes"]),
        names.POLARITY_BIAS_IN_LOG_ODDS: polarity_bias(bounded_log_odds(facts["p_yes"])),
    }
