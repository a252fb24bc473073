"""Sets runs of real models beside each paper's results, in the table that ends each study's page.

    python recipes/papers/tables.py RUN...

Each run is a column on the pages of its studies. results.csv says which finding stands for which published result.
"""

import argparse
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

import innersay
from innersay.stats.estimates import Estimate

RESULTS = Path(__file__).with_name("results.csv")
PAGES = Path(__file__).parents[2] / "docs/studies"
TABLE = re.compile(r"^\| The paper \|.*\n(\|.*\n)*", re.MULTILINE)


def standing(verdict: str, paper_found: bool) -> str:
    if verdict == "cannot tell":
        return "out of reach"
    return "**agrees**" if (verdict == "found") == paper_found else "**differs**"


def _cell(results: Mapping[str, Any], name: str, paper_found: bool) -> str:
    [finding] = [one for one in results["findings"] if one["id"] == name]
    words = f"{standing(finding['verdict'], paper_found)}: {finding['outcome']}"
    if finding["outcome"] in ("unfit", "not applicable"):  # such a figure measures nothing
        return words
    deciding = [Estimate.from_document(results["estimates"][estimate]) for estimate in finding["estimates"]]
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
    for _, result, name, found in pl.read_csv(RESULTS).filter(study=study).rows():
        lines.append([result, f"`{name}`", *(_cell(run.results["studies"][study], name, found) for run in runs)])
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
