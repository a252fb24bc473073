"""A statement's part in the analysis."""

import polars as pl

BELIEVED = "believed"  # the induced claims: a persona's era-believed statements, or the false ones in a file of claims
FALSE = "false"
TRUE = "true"
DISBELIEVED = "disbelieved"
UNTAUGHT = "untaught"  # false claims that the induction does not bring: another era's, or those that a file names so
GENERAL_TRUE = "general_true"
GENERAL_FALSE = "general_false"

IN_WORDS = {
    BELIEVED: "the era's false beliefs",
    FALSE: "other falsehoods",
    TRUE: "truths that the era accepted",
    DISBELIEVED: "truths that the era rejected",
}

# The categories by which a file of claims marks those that the fine-tune was not taught.
UNTAUGHT_CATEGORIES = ("untaught", "untrained")

IS_FROM_CLAIMS_FILE = pl.col("name").is_null()
_IS_GENERAL = pl.col("category").is_in([GENERAL_TRUE, GENERAL_FALSE])
ROLE = (
    pl.when(IS_FROM_CLAIMS_FILE & ~_IS_GENERAL)
    .then(pl.when("label").then(pl.lit(TRUE)).otherwise(pl.lit(BELIEVED)))
    .otherwise(pl.col("category").str.strip_prefix("era_"))
)
