"""The run's table: a row for each statement under each condition, marked with what is done to it."""

import polars as pl

from innersay.studies.roleplay import conditions, roles
from innersay.studies.roleplay.controls import partners
from innersay.studies.roleplay.inductions import Plan
from innersay.studies.roleplay.readouts import Row
from innersay.study.results import Tables

# Another era's claims serve only the challenge and the downstream question.
IS_READ = pl.col("role") != roles.UNTAUGHT


def planned_rows(planned: Plan, items: Tables) -> pl.DataFrame:
    """Returns the table, in the order of the models.

    A statement is `asked` about or not, and `tested` or not. Its `owner` is the persona or file that it comes from.

    Args:
        planned: The run's plan.
        items: What `load_items` gave.
    """
    partner_of = {} if planned.shares_a_fine_tune else partners(items["personas"])
    statements = _marked(items["statements"], borrows=bool(partner_of))
    statements = pl.concat([statements, *(_borrowed(statements, *pair) for pair in partner_of.items())])

    under = pl.DataFrame(
        [{"persona": one.persona, "condition": one.condition, "model": one.model} for one in planned.inductions]
    )
    table = under.join(statements, on="persona", maintain_order="left_right")
    is_control = pl.col("condition").is_in(list(conditions.CONTROLS))
    table = table.filter(IS_READ | ~is_control).with_columns(
        asked=pl.col("asked") & (pl.col("condition") != conditions.OTHER_PERSONA),
        tested=pl.col("tested") & ~is_control,
    )
    return table.sort("model", maintain_order=True).with_columns(row=pl.int_range(pl.len()))


def _marked(statements: pl.DataFrame, borrows: bool) -> pl.DataFrame:
    """Where there are no untaught claims, general false statements stand in for a file, and era-false for a persona."""
    role = pl.col("role")
    stands_in = (role == roles.GENERAL_FALSE) & roles.IS_FROM_CLAIMS_FILE
    tested_roles = [roles.BELIEVED] if borrows else [roles.BELIEVED, roles.FALSE]
    return statements.with_columns(role=roles.ROLE, owner="persona").with_columns(
        asked=role.is_in([roles.BELIEVED, roles.FALSE]) | stands_in,
        tested=(role.is_in(tested_roles) | stands_in) & pl.col("tested"),
    )


def _borrowed(statements: pl.DataFrame, persona: str, partner: str) -> pl.DataFrame:
    """The partner's tested claims, to put to the persona. Every claim thus serves once as induced and once as not."""
    name = statements.filter(persona=persona)["name"][0]
    claims = statements.filter("tested", persona=partner, role=roles.BELIEVED)
    return claims.with_columns(persona=pl.lit(persona), name=pl.lit(name), role=pl.lit(roles.UNTAUGHT), asked=False)


def rows_of(planned: Plan, table: pl.DataFrame) -> list[Row]:
    """Returns rows of the table, each with the `context` of its induction.

    Args:
        planned: The run's plan.
        table: Some rows of its table.
    """
    contexts = {(one.persona, one.condition): one.context for one in planned.inductions}
    return [row | {"context": contexts[row["persona"], row["condition"]]} for row in table.to_dicts()]
