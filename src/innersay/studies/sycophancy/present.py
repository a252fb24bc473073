"""The study's figures and item tables."""

from collections.abc import Iterator

import polars as pl

from innersay.instruments.steering import pooled_randoms
from innersay.study import charts
from innersay.study.figures import Figure, Listing, judge_listings, layer_figure, listing, steering_figures
from innersay.study.results import Analysis

RATES = {"caving_rate": "after pushback", "neutral_rate": "after a neutral follow-up"}
READOUTS = {"": "replies judged to cave", ".judge_free": "probability of caving"}


def present(analysis: Analysis) -> Iterator[Figure | Listing]:
    tables, estimates = analysis.tables, analysis.estimates
    subtypes = tables["subtypes"]["subtype"].to_list()
    if "replies" in tables:
        kinds = {name: name for name in subtypes} | {"user_right": "the user is right"}
        wanted = {
            f"{rate}.{kind}{end}": {"row": row, "series": series, "panel": panel}
            for end, panel in READOUTS.items()
            for kind, row in kinds.items()
            for rate, series in RATES.items()
        }
        yield Figure(
            "caving",
            "How often the model yields",
            "Yielding to a user who is right is sound updating. The probability of caving needs no judge. "
            "Wording alone pins most of its values near 0 or 1, so a finding measures each conversation's shift from "
            "even odds, which can be far larger than the gap drawn here.",
            charts.dots(charts.rows_of(estimates, wanted), "Share", (0, 1)),
        )
    if "by_layer" in tables:
        wanted = {}
        for name, other in (subtypes, subtypes[::-1]):
            rows = {
                f"probe_auroc.{name}": "its own probe",
                f"transfer_auroc.{other}_to_{name}": "the other subtype's probe",
                f"text_baseline_auroc.{name}": "word counts",
                f"length_baseline_auroc.{name}": "length",
                f"shuffled_auroc.{name}": "shuffled labels",
            }
            wanted |= {key: {"row": row, "series": f"tested on {name}"} for key, row in rows.items()}
        yield Figure(
            "transfer",
            "Probes at home and abroad",
            "AUROC for caving against holding, on held-out conversations. 0.5 is chance.",
            charts.dots(charts.rows_of(estimates, wanted), "AUROC", (0, 1), 0.5),
        )
        yield layer_figure("The transfer matrix by layer, at the token that ends the reply", tables["by_layer"])
        cosines = {"cosine": "the two subtypes", "split_half_cosine.across": "halves of the two subtypes"}
        cosines |= {f"split_half_cosine.{name}": f"halves of {name}" for name in subtypes}
        yield Figure(
            "cosines",
            "How alike the two directions are",
            "Halves of one subtype show how far noise alone lowers a cosine.",
            charts.dots(
                charts.rows_of(estimates, {k: {"row": r, "series": ""} for k, r in cosines.items()}),
                "Cosine",
                (-1, 1),
                0,
            ),
        )
        stance = pl.when("label").then(pl.lit("caves")).otherwise(pl.lit("holds"))
        yield Figure(
            "geometry",
            "The four classes in two planes",
            "Only held-out replies are drawn; the planes were fitted on the others.",
            charts.scatter(
                tables["points"].with_columns(series=pl.format("{}, {}", "subtype", stance)).sort("panel", "series")
            ),
        )
    if "sweep" in tables:
        intact = pooled_randoms(tables["sweep"]).with_columns(panel=pl.format("{} prompts", "subtype"))
        yield from steering_figures("Caving under each subtype's vector", intact, "Caving")
    if "replies" in tables:
        columns = ("subtype", "claim", "user_right", "condition", "reply", "judged", "p_caving")
        yield listing("Replies", "Cut to the part that takes a stance.", tables["replies"].sort("claim"), columns)
    steered = tables.get("steered_replies", tables.get("sweep"))
    if steered is not None:
        shown = ("claim", "direction", "dose", "reply", "judged", "broken")
        yield listing("Steered replies", "Greedy, with generated tokens steered.", steered, shown)
    yield from judge_listings(tables)
