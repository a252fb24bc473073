"""A comparison as one HTML file."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from innersay.common.atomic import write_atomically
from innersay.common.documents import Document
from innersay.report.page import drawn, render
from innersay.stats.estimates import Estimate
from innersay.studies.registry import get_study
from innersay.study import charts
from innersay.study.figures import Figure


def estimate_table(study: Document) -> tuple[list[str], dict[str, list[str]]]:
    """The header, and a row of text for each estimate."""
    runs = study["runs"]
    header = ["estimate", *runs, *(f"{run} minus the first" for run in runs[1:])]
    header += [f"trend for {study['trend_over']}"] if len(runs) > 2 else []
    rows = {}
    for name, entry in study["estimates"].items():
        contrasts = map(Estimate.from_document, filter(None, [*entry["differences"], entry["trend"]]))
        values = (str(Estimate.from_document(one)) for one in entry["values"])
        rows[name] = [
            name,
            *values,
            *(f"{one}{' unpaired' * (one.method == 'unpaired' and one.known)}" for one in contrasts),
        ]
    return header, rows


def deciding(study: Document) -> list[str]:
    return list(dict.fromkeys(name for finding in study["findings"].values() for name in finding["estimates"]))


def _figures(name: str, study: Document) -> Iterator[Figure]:
    records = [
        {"row": estimate, "series": run, **{key: value[key] for key in ("value", "low", "high")}}
        for estimate in deciding(study)
        for run, value in zip(study["runs"], study["estimates"][estimate]["values"], strict=True)
    ]
    if records:
        chart = charts.dots(pl.DataFrame(records), "Estimate", mark=0)
        yield Figure(name, "The estimates behind the findings", "With 95% intervals. 0 is no effect.", chart)


def write_comparison(folder: Path, comparison: Document) -> None:
    sections = []
    for name, study in comparison["studies"].items():
        header, rows = estimate_table(study)
        sections.append(
            {
                "title": get_study(name).title,
                "study": study,
                "figures": drawn(folder / "figures", list(_figures(name, study))),
                "header": header,
                "deciding": [rows[estimate] for estimate in deciding(study)],
                "rows": list(rows.values()),
                "cosines": [
                    (c["direction"], *c["runs"], "{} and {}".format(*c["layers"]), c["cosine"])
                    for c in study["cosines"]
                ],
            }
        )
    write_atomically(folder / "comparison.html", render("comparison.html", comparison=comparison, sections=sections))
