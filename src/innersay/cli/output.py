"""Results on standard output."""

import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TextIO

from innersay.common.progress import printable

if TYPE_CHECKING:
    from innersay.store.run import Run
    from innersay.study.spec import Config


_results: ContextVar[TextIO | None] = ContextVar("results", default=None)


@contextmanager
def results_only() -> Iterator[None]:
    """Whatever a library prints, as Ray does when a worker dies, goes to standard error."""
    token = _results.set(sys.stdout)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        _results.reset(token)


def show(text: str = "") -> None:
    stream = _results.get() or sys.stdout
    encoding = stream.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding), file=stream)


def show_json(document: object) -> None:
    from innersay.common.documents import to_json

    show(to_json(document))


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    def cell(value: object) -> str:
        text = "-" if value is None else f"{value:z.3f}" if isinstance(value, float) else " ".join(str(value).split())
        return text if len(text) <= 70 else f"{text[:67]}..."

    lines = [list(header), *([cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        show("  ".join(text.ljust(width) for text, width in zip(line, widths, strict=True)).rstrip())


def show_estimates(study: dict[str, Any]) -> None:
    rows = ((name, e["value"], e["low"], e["high"], e["n"]) for name, e in study["estimates"].items())
    show_table(("estimate", "value", "low", "high", "n"), rows)


def show_findings(results: dict[str, Any]) -> None:
    for name, study in results["studies"].items():
        show(f"\n{name}")
        for finding in sorted(study["findings"], key=lambda finding: finding["verdict"] == "cannot tell"):
            show(f"  {finding['verdict']:<12} {finding['question']}")
            show(textwrap.fill(finding["reason"], 100, initial_indent=" " * 15, subsequent_indent=" " * 15))


def show_run(run: "Run", as_json: bool) -> None:
    if as_json:
        show_json(run.results)
    else:
        show_findings(run.results)
        show(f"\nReport: {run.report.resolve()}")


def show_costs(studies: Sequence[str], config: "Config", as_json: bool) -> None:
    from innersay.workflows.dry_run import count_costs

    pace = config.model_dump(include={"device", "concurrency"})
    counts = count_costs(studies, config.subjects(), config.settings(), samples=config.samples, **pace)
    if as_json:
        show_json(counts)
        return
    line = "{requests:,} requests, about {input_tokens:,} tokens in and at most {output_tokens:,} out"
    show(f"{line.format(**counts)}, before the cache and any reasoning.")
    show(
        f"Roughly {counts['seconds'] / 60:.1f} minutes of model time, and {counts['disk_bytes'] / 1e6:,.0f} MB of disk."
    )
    show("Downloads, training and the embedded judge are extra. A hosted request is taken to last a second.")
    if sampled := counts.get("without_logprobs"):
        show(f"If the server gives no logprobs: up to {line.format(**sampled)}.")
