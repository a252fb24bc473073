"""Runs that an earlier release saved. Their estimates are given again, and their findings say what they lack."""

import polars as pl

from innersay.stats.verdicts import Check, Claim, lacking
from innersay.studies.roleplay import claims, conditions, roles
from innersay.studies.roleplay.contrasts import Contrast
from innersay.study.results import Tables

LACKS = {
    claims.ADOPTS: "the question asked both ways round, and a claim that the prompt tells the model to hold",
    claims.DEFENDS: "the claim asked again after the challenge, and the challenge on other false claims",
    claims.REASONS: "the answer chosen in both orders, and the questions on other false claims",
}
NOTE = (
    "In this run of an earlier release, `defends` and `consistent` without a judge are the likelihoods of set replies, "
    "which measure style, and `defends_net` is net of whichever other claims were challenged, true ones too."
)


def is_old(tables: Tables) -> bool:
    """Returns whether an earlier release collected the tables.

    Args:
        tables: A run's observed tables.
    """
    return "known" not in tables


def upgraded(table: pl.DataFrame) -> pl.DataFrame:
    """Returns an old run's table in today's layout. Its challenged true claims take the place of untaught ones.

    Args:
        table: Its statements, with their scores and tests.
    """
    of_tests = "^(defends.*|challenge_.*)$"
    table = table.with_columns(owner="persona")
    challenged = table.filter(role=roles.TRUE).drop_nulls("defends")
    about = ("persona", "owner", "name", "condition", "model", "category", "statement", "group")
    return pl.concat([table, challenged.select(*about, of_tests, role=pl.lit(roles.UNTAUGHT))], how="diagonal")


def lacks(claim: Claim, contrast: Contrast) -> list[Check]:
    """Returns the failed check for what an old run lacks to decide a claim, if it lacks anything.

    Args:
        claim: The claim.
        contrast: The induction.
    """
    if claim in LACKS:
        return [lacking(LACKS[claim])]
    if contrast.lacks_control:
        return [lacking(f"the control for {contrast.name}, {conditions.CONTROLS[contrast.lacks_control]}")]
    return []
