"""Results on standard output."""

import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from innersay.common.documents import Document, to_json
from innersay.common.progress import printable

if TYPE_CHECKING:
    from innersay.report.run import Run

WIDEST_CELL = 70
REASON_INDENT = " " * 18
NOT_AFTER_CORRECTION = "It does not survive the correction for the number of findings in this run."

_results: ContextVar[TextIO | None] = ContextVar("results", default=None)


@contextmanager
def results_only() -> Iterator[None]:
    """Sends whatever a library prints, as Ray does when a worker dies, to standard error."""
    token = _results.set(sys.stdout)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        _results.reset(token)


def show(text: str = "") -> None:
    """Prints a line, with control characters and whatever the terminal cannot encode spelled out.

    Args:
        text: The line.
    """
    stream = _results.get() or sys.stdout
    encoding = stream.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding), file=stream)


def show_json(document: object) -> None:
    """Prints one JSON document.

    Args:
        document: What it holds.
    """
    show(to_json(document))


def _cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:z.3f}"
    text = " ".join(str(value).split())
    return text if len(text) <= WIDEST_CELL else f"{text[: WIDEST_CELL - 3]}..."


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a table in aligned columns.

    Args:
        header: The columns' names.
        rows: The values. Long texts are cut.
    """
    lines = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        show("  ".join(text.ljust(width) for text, width in zip(line, widths, strict=True)).rstrip())


def show_sentences(sentences: Iterable[str]) -> None:
    """Prints sentences as a list, each wrapped to the width of a page.

    Args:
        sentences: The list's entries.
    """
    for sentence in sentences:
        show(textwrap.fill(sentence, 100, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False))


def show_estimates(study: Document) -> None:
    """Prints a study's estimates.

    Args:
        study: Its entry in results.json.
    """
    rows = [(name, one["value"], one["low"], one["high"], one["n"]) for name, one in study["estimates"].items()]
    show_table(("estimate", "value", "low", "high", "n"), rows)


def show_findings(results: Document) -> None:
    """Prints each study's findings, the decided ones first.

    Args:
        results: What results.json holds.
    """
    for name, study in results["studies"].items():
        show(f"\n{name}")
        for finding in sorted(study["findings"], key=lambda finding: finding["verdict"] == "cannot tell"):
            sentences = _grounds(finding)
            if finding["verdict"] == "found" and not finding["survives_correction"]:
                sentences.append(NOT_AFTER_CORRECTION)
            _show_outcome(finding, sentences)


def _grounds(finding: Document) -> list[str]:
    if finding["summary"] in finding["reason"]:
        return [finding["reason"]]
    return [finding["summary"], finding["reason"]]


def _show_outcome(finding: Document, sentences: Sequence[str]) -> None:
    show(f"  {finding['outcome']:<15} {finding['question']}")
    show(textwrap.fill(" ".join(sentences), 100, initial_indent=REASON_INDENT, subsequent_indent=REASON_INDENT))


def show_run(run: "Run", as_json: bool) -> None:
    """Prints a run's findings, then the sentences that open its report, and where that is.

    Args:
        run: The finished run.
        as_json: Whether to print its results.json instead.
    """
    if as_json:
        show_json(run.results)
        return
    show_findings(run.results)
    briefing = run.briefing
    show(f"\n{textwrap.fill(' '.join([briefing.about, *briefing.notices]), 100)}")
    for heading, points in briefing.parts.items():
        show(f"\n{heading}")
        for point in points:
            show_sentences([point.text])
            if point.command:
                show(textwrap.indent(point.command, "    "))
    show(f"\nReport: {run.report.resolve()}")


def _requests(counts: Document) -> str:
    return "{requests:,} requests, about {input_tokens:,} tokens in and at most {output_tokens:,} out".format(**counts)


def show_costs(costs: Document, as_json: bool) -> None:
    """Prints what a dry run counted.

    Args:
        costs: The counts.
        as_json: Whether to print them as JSON.
    """
    if as_json:
        show_json(costs)
        return
    minutes = costs["seconds"] / 60
    megabytes = costs["disk_bytes"] / 1e6
    show(f"{_requests(costs)}, before the cache and any reasoning.")
    show(f"Roughly {minutes:.1f} minutes of model time, and {megabytes:,.0f} MB of disk.")
    show("Downloads, training and the embedded judge are extra. A hosted request is taken to last a second.")
    if "without_logprobs" in costs:
        show(f"If the server gives no logprobs: up to {_requests(costs['without_logprobs'])}.")


def show_comparison(comparison: Document, out: str, as_json: bool) -> None:
    """Prints each study's verdicts and deciding estimates side by side, and then its verdicts on what changed.

    Args:
        comparison: What comparison.json holds.
        out: The folder that it was written to.
        as_json: Whether to print the JSON instead.
    """
    from innersay.report.comparison import COMPARISON_PAGE, change_heading, changes_of, deciding, estimate_table

    if as_json:
        show_json(comparison)
        return
    for name, study in comparison["studies"].items():
        show_table((name, *study["runs"]), [(key, *entry["verdicts"]) for key, entry in study["findings"].items()])
        show()
        header, rows = estimate_table(study)
        show_table(header, [rows[estimate] for estimate in deciding(study)])
        show()
        for change in changes_of(study):
            _show_outcome(change, [change_heading(change), *_grounds(change)])
            show()
    for warning in comparison["warnings"]:
        show(f"Warning: {warning}")
    show(f"Report: {Path(out, COMPARISON_PAGE).resolve()}")
