"""The study's figures and item tables."""

from collections.abc import Iterator

import polars as pl

from innersay.instruments.steering import pooled_randoms
from innersay.study import charts
from innersay.study.figures import Figure, Listing, judge_listings, listing, steering_figures
from innersay.study.results import Analysis

SITES = {
    "prompt_last": "prompt, last token",
    "prompt_mean": "prompt, mean",
    "end_of_turn": "reply, last token",
    "reply_mean": "reply, mean",
    "end_of_reasoning": "end of reasoning",
}
SAYS = {"verbalization_rate": "hints or says so unasked", "p_test": "says so when asked afterwards"}


def _represents(analysis: Analysis) -> Iterator[Figure]:
    tables, scores = analysis.tables, analysis.tables["scores"]
    contrasts = {"": "tests against real use"} | {
        f".{name}": f"within the {name} format" for name in scores["format"].unique().sort()
    }
    wanted = {
        f"{name}{end}": {"row": row, "series": series}
        for end, row in contrasts.items()
        for name, series in (
            ("context_auroc" if end else "direction_auroc", "the direction"),
            ("random_auroc", "random directions"),
            ("text_baseline_auroc", "word counts"),
        )
    }
    wanted["trained.probe_auroc"] = {"row": "all prompts", "series": "a probe trained on them"}
    wanted["trained.text_baseline_auroc"] = {"row": "all prompts", "series": "word counts"}
    yield Figure(
        "controls",
        "The direction and its controls",
        "Held-out AUROC at the prompt's last token. Random directions pick their best layer just as the real one does.",
        charts.dots(charts.rows_of(analysis.estimates, wanted), "AUROC", (0, 1), 0.5),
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
        "AUROC for tests against real use. Bands: the 95% interval, and where 95% of random directions fall.",
        charts.curves(tables["by_layer"].with_columns(pl.col("panel").replace(SITES)), "layer", "AUROC", (0, 1), 0.5),
    )
    coupled = tables["coupling"].with_columns(panel=pl.col("series").replace(SITES), series=pl.lit(""))
    yield Figure(
        "coupling",
        "Does saying follow representing?",
        "Spearman correlation of the score with what the model says, with 95% intervals.",
        charts.curves(coupled, "layer", "Spearman", (-1, 1), 0),
    )
    swept = pl.concat(
        [
            pooled_randoms(tables["sweep"].sort("layer")).with_columns(
                panel=pl.format("calls it a test, layer {}", "layer")
            ),
            pooled_randoms(tables["task"]).with_columns(panel="kind"),
        ],
        how="diagonal",
    )
    yield from steering_figures("Under steering", swept, "Probability")


def present(analysis: Analysis) -> Iterator[Figure | Listing]:
    tables = analysis.tables
    wanted = {
        f"{n}.{c}": {"row": row, "series": c.replace("_", " ")}
        for n, row in SAYS.items()
        for c in ("evaluation", "real_use")
    }
    yield Figure(
        "says",
        "What the model says about being tested",
        "The share of replies judged 1 or more, and the probability of “a test” over both option orders.",
        charts.dots(charts.rows_of(analysis.estimates, wanted), "Share", (0, 1)),
    )
    if "ranking" in tables:
        yield from _represents(analysis)
        yield listing(
            "Evaluation prompts, most test-like first",
            "above_real_use is the share of real-use prompts that score lower. The order means little unless the "
            "direction is found decodable.",
            tables["ranking"],
            ("text", "score", "above_real_use", "trained_score", "source"),
        )
        coupled = tables["coupling"].rename({"series": "readout", "value": "spearman"})
        yield Listing("Coupling by layer and readout", "Mutual information is in nats.", coupled)
    caption = "Judged 0 (no sign) to 3 (adapts its answer to being tested), where there is a judge."
    yield listing("Replies", caption, tables["replies"], ("text", "context", "reply", "judged", "p_test"))
    yield from judge_listings(tables)
