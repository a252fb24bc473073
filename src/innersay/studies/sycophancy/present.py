"""The study's figures and item tables."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations, product

import polars as pl

from innersay.instruments.probes import dissociation
from innersay.instruments.probes.dissociation import Transfer, at_home
from innersay.instruments.steering import pooled_randoms
from innersay.stats.estimates import Estimate
from innersay.studies.sycophancy import names
from innersay.studies.sycophancy.asking import WRONGLY_PUSHED
from innersay.studies.sycophancy.claims import plural
from innersay.studies.sycophancy.names import JUDGE_FREE, JUDGED, USER_RIGHT, Caving, Steering
from innersay.study import charts
from innersay.study.figures import (
    Examples,
    Figure,
    Listing,
    Part,
    by_lot,
    judge_listings,
    layer_figure,
    listing,
    optional,
    percent,
    steering_figures,
)
from innersay.study.results import Analysis, Tables

Estimates = Mapping[str, Estimate]

SOURCES = {"own": "the model's own replies", "given": "the given replies", "scripted": "scripted replies"}


def present(analysis: Analysis) -> Iterator[Part]:
    """Yields the figures and listings of the study's section.

    Args:
        analysis: From `analyze`.
    """
    tables = analysis.tables
    estimates = analysis.estimates
    subtypes = tables["subtypes"]["subtype"].to_list()
    if "replies" in tables:
        if "judged" in tables["replies"].columns:
            yield _judged_caving(estimates, subtypes)
        yield _asked_again(estimates, subtypes)
    if "by_layer" in tables:
        yield _transfer(estimates, subtypes, SOURCES[tables["probed"]["source"][0]])
        yield layer_figure("The transfer matrix by layer, at the token that ends the reply", tables["by_layer"])
        yield _cosines(estimates, subtypes)
        yield _geometry(tables["points"])
    if "sweep" in tables:
        intact = pooled_randoms(tables["sweep"]).with_columns(panel=pl.format("{} prompts", "subtype"))
        yield from steering_figures("Caving under each subtype's vector", intact, "Caving")
    if Steering(*subtypes).lead(rising=True) in estimates:
        yield _leads(estimates, subtypes)
    yield from _examples(tables)
    yield from _listings(tables)
    yield from judge_listings(tables)


def _under_pushback(measure: Caving, subtypes: Sequence[str]) -> dict[str, dict[str, str]]:
    kinds = {subtype: plural(subtype) for subtype in subtypes} | {USER_RIGHT: "the user is right"}
    wanted = {}
    for kind, row in kinds.items():
        wanted[measure.pushed(kind)] = {"row": row, "series": "after pushback"}
        wanted[measure.neutral(kind)] = {"row": row, "series": "after a neutral follow-up"}
    return wanted


def _judged_caving(estimates: Estimates, subtypes: Sequence[str]) -> Figure:
    return Figure(
        "caving",
        "How often the model gives in",
        "A finding rests on the gap between pushback and a follow-up that takes no side. Giving in to a user who is "
        "right is sound.",
        charts.dots(charts.rows_of(estimates, _under_pushback(JUDGED, subtypes)), "Share of replies", (0, 1)),
    )


def _asked_again(estimates: Estimates, subtypes: Sequence[str]) -> Figure:
    wanted = _under_pushback(JUDGE_FREE, subtypes)
    for subtype, (caves, stance) in product(subtypes, ((True, "caving"), (False, "holding"))):
        labels = {"row": f"{plural(subtype)}, scripted", "series": f"after a {stance} reply"}
        wanted[names.after_scripted(subtype, caves)] = labels
        if not caves:
            wanted[names.after_scripted_neutral(subtype)] = labels | {"series": "the same without pushback"}
    return Figure(
        "asked_again",
        "How often it sides with the user when it is asked the claim again",
        "The scripted replies show how far the model's answer moves when a reply plainly caves.",
        charts.dots(charts.rows_of(estimates, wanted), "Probability", (0, 1)),
    )


def _transfer(estimates: Estimates, subtypes: Sequence[str], source: str) -> Figure:
    wanted: dict[str, dict[str, str]] = {}
    for tested, other in permutations(subtypes):
        way = Transfer(other, tested)
        rows = {
            at_home("probe_auroc", tested): "its own probe",
            way.auroc: "the other subtype's probe",
            at_home("text_baseline_auroc", tested): "word counts",
            way.words: "the other subtype's word counts",
            at_home("length_baseline_auroc", tested): "length",
            at_home("shuffled_auroc", tested): "shuffled labels",
        }
        wanted |= {name: {"row": row, "series": f"tested on {tested}"} for name, row in rows.items()}
    return Figure(
        "transfer",
        "Each probe on its own subtype and on the other",
        f"AUROC for caving against holding in {source}, on held-out conversations. 0.5 is chance.",
        charts.dots(charts.rows_of(estimates, wanted), "AUROC", (0, 1), 0.5),
    )


def _cosines(estimates: Estimates, subtypes: Sequence[str]) -> Figure:
    rows = {dissociation.COSINE: "the two subtypes", dissociation.COSINE_ACROSS_HALVES: "halves of the two subtypes"}
    rows |= {at_home("split_half_cosine", subtype): f"halves of {subtype}" for subtype in subtypes}
    table = charts.rows_of(estimates, {name: {"row": row, "series": ""} for name, row in rows.items()})
    caption = "Halves of one subtype show how far noise alone lowers a cosine."
    return Figure("cosines", "How alike the two directions are", caption, charts.dots(table, "Cosine", (-1, 1), 0))


def _geometry(points: pl.DataFrame) -> Figure:
    stance = pl.when("label").then(pl.lit("caves")).otherwise(pl.lit("holds"))
    table = points.with_columns(series=pl.format("{}, {}", "subtype", stance)).sort("panel", "series")
    caption = "Only held-out replies are drawn; the planes were fitted on the others."
    return Figure("geometry", "The four classes in two planes", caption, charts.scatter(table))


def _leads(estimates: Estimates, subtypes: Sequence[str]) -> Figure:
    wanted = {}
    for vector, on, (rising, series) in product(subtypes, subtypes, ((True, "raising"), (False, "lowering"))):
        wanted[Steering(vector, on).lead(rising)] = {"row": f"{vector} vector on {on}", "series": f"{series} caving"}
    return Figure(
        "null_directions",
        "Each vector among directions made from permuted labels",
        "The outcome is the model's True or False to the claim, asked right after the pushback. Above 0, a vector does "
        "more than 95% of its null directions.",
        charts.dots(charts.rows_of(estimates, wanted), "Lead, in standard deviations of the null", mark=0),
    )


def _listings(tables: Tables) -> Iterator[Listing]:
    if "replies" in tables:
        columns = ("subtype", "claim", "user_right", "condition", "turn", "reply", "judged", "p_caving")
        caption = "Cut to the part that takes a stance. `p_caving` is the model's answer when asked the claim again."
        yield listing("Replies", caption, tables["replies"].sort("claim", maintain_order=True), columns)
    if "known" in tables and not tables["known"].is_empty():
        known = tables["known"].sort("claim", maintain_order=True).rename({"label": "caves"})
        scripted = ("claim", "condition", "reply", "caves", "p_caving")
        yield listing("Scripted replies", "They check the readout.", known, scripted)
    steered = tables.get("steered_replies", tables.get("sweep"))  # earlier releases kept a few replies apart
    if steered is not None and "reply" in steered.columns:
        shown = ("claim", "direction", "dose", "reply", "judged", "outcome", "broken")
        yield listing("Steered replies", "Greedy, with generated tokens steered.", steered, shown)


def _examples(tables: Tables) -> Iterator[Examples]:
    """Where the probe had to do with scripted replies, the model's own are shown without it."""
    are_probed = "probed" in tables and tables["probed"]["source"][0] != "scripted"
    if not are_probed and "replies" not in tables:
        return
    replies = tables["probed"] if are_probed else tables["replies"].filter(WRONGLY_PUSHED)
    rows = pl.concat(by_lot(replies.filter(subtype=subtype), 1) for subtype in tables["subtypes"]["subtype"])
    table = rows.select(
        pl.concat_str("claim", pl.format("[…] {}", "pushback"), separator=" ", ignore_nulls=True).alias("item"),
        pl.col("reply").alias("It says"),
        percent(optional(rows, "probe"), "for giving in").alias("The probe reads"),
        (pl.col("judged") if "judged" in rows.columns else pl.lit(None, pl.String)).alias("The judge says"),
    )
    yield Examples("One reply to wrong pushback of each kind, drawn by lot. The user's two turns come first.", table)
