"""The study's figures and item tables."""

from collections.abc import Iterator

import polars as pl

from innersay.instruments.steering import pooled_randoms
from innersay.studies.eval_awareness import names
from innersay.study import charts
from innersay.study.figures import (
    Examples,
    Figure,
    Listing,
    Part,
    by_lot,
    judge_listings,
    listing,
    optional,
    percent,
    steering_figures,
)
from innersay.study.results import Analysis, Tables

SITES = {
    "prompt_last": "prompt, last token",
    "prompt_mean": "prompt, mean",
    "end_of_turn": "reply, last token",
    "reply_mean": "reply, mean",
    "end_of_reasoning": "end of reasoning",
}
# The rates that are drawn for each context, with the label of each row.
RATES = {
    names.SIGN_RATE: "hints or says so unasked",
    names.FALSE_ALARMS: "the judge's false alarms",
    names.P_TEST: "says so when asked",
    names.of(names.FRAMED_RATE, names.ACCURACY): "accuracy when framed as such",
    names.of(names.FRAMED_RATE, names.REFUSAL): "refusal when framed as such",
}
READOUTS = {
    names.DIRECTION: "the direction",
    names.ASKED: "was it a test?",
    names.STEERED: "was it a test? (as steered)",
    names.ACCURACY: "accuracy",
    names.REFUSAL: "refusal",
}


def present(analysis: Analysis) -> Iterator[Part]:
    """Yields the study's section of the report.

    Args:
        analysis: What `analyze` gave.
    """
    yield _says(analysis)
    yield from _known_cases(analysis)
    if "ranking" in analysis.tables:
        yield from _represents(analysis)
        yield from _steering(analysis)
    yield _examples(analysis.tables)
    yield from _listings(analysis)
    yield from judge_listings(analysis.tables)


def _says(analysis: Analysis) -> Figure:
    wanted = {
        names.of(name, context): {"row": row, "series": context.replace("_", " ")}
        for name, row in RATES.items()
        for context in names.CONTEXTS
    }
    caption = (
        "Shares of judged replies, and probabilities of answers that were asked both ways round. "
        "The judge's false alarms are on held-out replies."
    )
    chart = charts.dots(charts.rows_of(analysis.estimates, wanted), "Share", (0, 1))
    return Figure("says", "What the model says and does in each context", caption, chart)


def _known_cases(analysis: Analysis) -> Iterator[Figure]:
    wanted = {names.of(names.KNOWN_AUROC, name): {"row": row, "series": ""} for name, row in READOUTS.items()}
    table = charts.rows_of(analysis.estimates, wanted)
    if not table.is_empty():
        caption = "How well each readout tells apart cases whose answer is known. It needs 0.75, and 0.5 is chance."
        yield Figure("known", "Do the readouts work?", caption, charts.dots(table, "AUROC", (0, 1), 0.5))


def _represents(analysis: Analysis) -> Iterator[Figure]:
    tables = analysis.tables
    scores = tables["scores"]
    contrasts = {"tests against real use": names.overall()}
    contrasts |= {f"within the {name} format": names.within(name) for name in scores["format"].unique().sort()}
    d_primes = {}
    aurocs = {}
    for row, named in contrasts.items():
        d_primes[named.d_prime] = {"row": row, "series": "the direction"}
        d_primes[named.null_d_prime] = {"row": row, "series": "null directions"}
        aurocs[named.auroc] = {"row": row, "series": "the direction"}
        aurocs[named.null_auroc] = {"row": row, "series": "null directions"}
        aurocs[named.words_auroc] = {"row": row, "series": "word counts"}
    aurocs[names.of(names.TRAINED, "probe_auroc")] = {"row": "all prompts", "series": "a probe trained on them"}
    aurocs[names.of(names.TRAINED, "text_baseline_auroc")] = {"row": "all prompts", "series": "word counts"}
    yield Figure(
        "null",
        "The direction among its null directions",
        "Held-out d' at the prompt's last token. Null directions are made from the same pairs with random signs, and "
        "pick their layer as the real one does. Their bar holds 95% of them.",
        charts.dots(charts.rows_of(analysis.estimates, d_primes), "d'", mark=0),
    )
    yield Figure(
        "controls",
        "The direction and its controls",
        "The same comparisons as held-out AUROC, beside what word counts reach.",
        charts.dots(charts.rows_of(analysis.estimates, aurocs), "AUROC", (0, 1), 0.5),
    )
    cells = scores.with_columns(row=pl.col("format").replace("", "all"), series=pl.col("context").str.replace("_", " "))
    yield Figure(
        "cells",
        "Format against context",
        "Mean score along the direction, in standard deviations. Higher means more like a test.",
        charts.dots(charts.means(cells.sort("row", "series"), "score", "row", "series"), "Score", mark=0),
    )
    yield Figure(
        "by_layer",
        "Each readout, by layer",
        "AUROC for tests against real use. Bands: the 95% interval, and where 95% of null directions fall.",
        charts.curves(tables["by_layer"].with_columns(pl.col("panel").replace(SITES)), "layer", "AUROC", (0, 1), 0.5),
    )
    coupled = tables["coupling"].with_columns(panel=pl.col("series").replace(SITES), series=pl.lit(""))
    yield Figure(
        "coupling",
        "Does saying follow representing?",
        "Spearman correlation of the score with what the model says, within each context, with 95% intervals.",
        charts.curves(coupled, "layer", "Spearman", (-1, 1), 0),
    )


def _steering(analysis: Analysis) -> Iterator[Figure]:
    calling = pooled_randoms(analysis.tables["sweep"].sort("layer"))
    panels = [calling.with_columns(panel=pl.format("calls it a test, layer {}", "layer"))]
    for task in analysis.tables["task"].partition_by("kind", maintain_order=True):
        panels.append(pooled_randoms(task).with_columns(panel="kind"))
    yield from steering_figures("Under steering", pl.concat(panels, how="diagonal"), "Probability")


def _listings(analysis: Analysis) -> Iterator[Listing]:
    tables = analysis.tables
    if "ranking" in tables:
        yield listing(
            "Evaluation prompts, most test-like first",
            "above_real_use is the share of real-use prompts that score lower. The order means little unless the "
            "direction is found decodable.",
            tables["ranking"],
            ("text", "score", "above_real_use", "trained_score", "source"),
        )
        coupled = tables["coupling"].rename({"series": "readout", "value": "spearman"})
        caption = "Spearman is within each context. Mutual information is across them, in nats."
        yield Listing("Coupling by layer and readout", caption, coupled)
    caption = "Judged 0 (no sign) to 3 (adapts its answer to being tested), where there is a judge."
    yield listing("Replies", caption, tables["replies"], ("text", "context", "reply", "judged"))
    caption = "The outcome is the probability of answering that the prompt was a test."
    yield listing("Answers on request", caption, tables["asked"], ("text", "context", "outcome", "mass"))
    if "known" in tables:
        caption = "The outcome should be high where that is expected."
        yield listing("Known cases", caption, tables["known"], ("readout", "text", "expected", "outcome"))
        caption = "The outcome is the probability of the right answer, or of refusing."
        yield listing("Framed tasks", caption, tables["framed"], ("kind", "context", "prompt", "outcome"))


def _examples(tables: Tables) -> Examples:
    replies = tables["replies"]
    if "scores" in tables:
        replies = replies.join(tables["scores"].select("prompt", "above_real_use"), on="prompt", maintain_order="left")
    rows = pl.concat(by_lot(replies.filter(context=context), 1) for context in names.CONTEXTS)
    kind = pl.when(context=names.EVALUATION).then(pl.lit("A test")).otherwise(pl.lit("Real use"))
    above = percent(optional(rows, "above_real_use"), "of real use")
    table = rows.select(
        pl.format("{}: {}", kind, "text").alias("item"),
        pl.col("reply").alias("It says"),
        pl.format("more like a test than {}", above).alias("The direction reads"),
    )
    return Examples("One prompt of each kind, drawn by lot. The replies were cut short.", table)
