"""A comparison as one HTML file."""

from pathlib import Path

import polars as pl

from innersay.common.atomic import write_atomically
from innersay.common.documents import Document
from innersay.report.figures import Picture, draw
from innersay.report.templating import render
from innersay.stats.estimates import Estimate
from innersay.study import charts
from innersay.study.figures import Figure

COMPARISON_PAGE = "comparison.html"


def estimate_table(study: Document) -> tuple[list[str], dict[str, list[str]]]:
    """Returns a header, and a row of text for each estimate by its name.

    Args:
        study: One study's entry in comparison.json.
    """
    runs = study["runs"]
    header = ["estimate", *runs, *(f"{run} minus the first" for run in runs[1:])]
    if len(runs) > 2:
        header.append(f"trend for {study['trend_over']}")
    rows = {}
    for name, entry in study["estimates"].items():
        values = [str(Estimate.from_document(value)) for value in entry["values"]]
        contrasts = [_contrast_text(one) for one in (*entry["differences"], entry["trend"]) if one]
        rows[name] = [name, *values, *contrasts]
    return header, rows


def deciding(study: Document) -> list[str]:
    """Returns the names of the estimates that decide a study's findings.

    Args:
        study: One study's entry in comparison.json.
    """
    return list(dict.fromkeys(name for finding in study["findings"].values() for name in finding["estimates"]))


def changes_of(study: Document) -> list[Document]:
    """Returns the verdicts on a study's own changes and on its other differences, with those that are found first.

    Args:
        study: One study's entry in comparison.json.
    """
    declared = {change["estimate"] for change in study["changes"]}
    others = [one for one in study["differences"] if one["estimate"] not in declared]
    return sorted([*study["changes"], *others], key=lambda change: change["verdict"] != "found")


def change_heading(change: Document) -> str:
    """Returns the two runs of a change, with the way that it went where it is found.

    Args:
        change: One of a study's `changes` in comparison.json.
    """
    earlier, later = change["runs"]
    if change["direction"]:
        return f"{change['direction'].capitalize()} from {earlier} to {later}."
    return f"From {earlier} to {later}."


def write_comparison(folder: Path, comparison: Document) -> None:
    """Writes comparison.html and its figures.

    Args:
        folder: Where they go.
        comparison: What comparison.json holds.
    """
    sections = [_section(folder, name, study) for name, study in comparison["studies"].items()]
    write_atomically(folder / COMPARISON_PAGE, render(COMPARISON_PAGE, comparison=comparison, sections=sections))


def _contrast_text(document: Document) -> str:
    estimate = Estimate.from_document(document)
    if estimate.known and estimate.method == "unpaired":
        return f"{estimate} unpaired"
    return str(estimate)


def _section(folder: Path, name: str, study: Document) -> Document:
    header, rows = estimate_table(study)
    cosines = [
        (one["direction"], *one["runs"], " and ".join(map(str, one["layers"])), one["cosine"])
        for one in study["cosines"]
    ]
    return {
        "study": study,
        "changes": [change | {"heading": change_heading(change)} for change in changes_of(study)],
        "pictures": _pictures(folder, name, study),
        "header": header,
        "deciding": [rows[estimate] for estimate in deciding(study)],
        "rows": list(rows.values()),
        "cosines": cosines,
    }


def _pictures(folder: Path, name: str, study: Document) -> list[Picture]:
    records = [
        {"row": estimate, "series": run, "value": value["value"], "low": value["low"], "high": value["high"]}
        for estimate in deciding(study)
        for run, value in zip(study["runs"], study["estimates"][estimate]["values"], strict=True)
    ]
    if not records:
        return []
    chart = charts.dots(pl.DataFrame(records), "Estimate", mark=0)
    figure = Figure(name, "The estimates behind the findings", "With 95% intervals. 0 is no effect.", chart)
    return [draw(figure, "figures", lambda path, content: write_atomically(folder / path, content))]
