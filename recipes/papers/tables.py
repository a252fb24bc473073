"""Sets runs of real models beside each paper's results, in the table that ends each study's page.

    python recipes/papers/tables.py RUN...

Each run is a column on the pages of its studies.
"""

import argparse
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import innersay
from innersay.report.published import Replication, replications
from innersay.stats.estimates import Estimate
from innersay.study.storage import load_findings

PAGES = Path(__file__).parents[2] / "docs/studies"
TABLE = re.compile(r"^\| The paper \|.*\n(\|.*\n)*", re.MULTILINE)


def _cell(replication: Replication, results: Mapping[str, Any]) -> str:
    finding = replication.finding
    standing = replication.standing if finding.verdict == "cannot tell" else f"**{replication.standing}**"
    words = f"{standing}: {finding.outcome}"
    if finding.outcome in ("unfit", "not applicable"):  # such a figure measures nothing
        return words
    deciding = [Estimate.from_document(results["estimates"][estimate]) for estimate in finding.estimates]
    return ", ".join([words, *map(str, deciding)])


def _heading(run: innersay.Run, study: str) -> str:
    model = run.manifest["model"]
    request = run.manifest["studies"][study]["request"]
    name = model["name"].split("/")[-1]
    if model["thinking_budget"]:
        name += f" with {model['thinking_budget']} tokens of reasoning"
    if reached := request.get("reached"):
        return f"{name}, at {reached['look']}"
    return f"{name}, {request['size']} size"


def table(study: str, runs: Sequence[innersay.Run]) -> str:
    header = ["The paper", "Finding", *(_heading(run, study) for run in runs)]
    lines = [header, ["---"] * len(header)]
    results = [run.results["studies"][study] for run in runs]
    for row in zip(*(replications(study, load_findings(one)) for one in results), strict=True):
        lines.append([row[0].result, f"`{row[0].finding.id}`", *map(_cell, row, results)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", nargs="+", type=innersay.Run)
    runs = parser.parse_args().runs
    for study in dict.fromkeys(study for run in runs for study in run.results["studies"]):
        page = PAGES / f"{study}.md"
        text = page.read_text()
        old = TABLE.search(text)
        if old is None:
            parser.error(f"{page} has no table to replace. Add the line '| The paper |' where it is to stand.")
        new = table(study, [run for run in runs if study in run.results["studies"]])
        page.write_text(text.replace(old.group(), new))


if __name__ == "__main__":
    main()
