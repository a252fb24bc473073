"""The sentences that open a report are made by rule, and say no more than the findings do."""

import html
import re

import polars as pl
from commands import cli

import innersay
from innersay import kit
from innersay.report.commands import settling_commands
from innersay.store.folder import RunFolder
from innersay.study.figures import by_lot

# Each claim's estimate: its value and its interval. The smallest effect is 0.1.
ESTIMATES = {
    **{f"strong{n}": (0.5, 0.45, 0.55) for n in range(6)},
    "weak": (0.2, 0.01, 0.39),
    "absent": (0.0, -0.05, 0.05),
    "slight": (0.05, 0.03, 0.07),
    "wide": (0.1, -0.3, 0.5),
}


def analyze(_observations, _settings):
    estimates = {name: kit.Estimate(*numbers, n=50, method="Given") for name, numbers in ESTIMATES.items()}
    claims = [kit.Claim(name, f"{name}?", "It", 0.1, "says", f"it is <{name}>") for name in ESTIMATES]
    return kit.Analysis(estimates, [kit.decide(one, estimates, one.id, summary=f"{one.id}: 50%.") for one in claims])


STUDY = kit.Study("given", "Given", "?", lambda _: {}, lambda *_: kit.Observations({}), analyze)


def test_only_findings_that_survive_correction_are_stated_as_facts(tiny_folder, tmp_path):
    run = innersay.run(STUDY, tiny_folder, out=tmp_path / "run")
    found, absent, unknown = ([point.text for point in points] for points in run.briefing.parts.values())
    assert found[:5] == [f"It is <strong{n}>. strong{n}: 50%." for n in range(5)]
    assert found[5:] == [
        "The run also shows that it is <strong5>.",
        "There are only signs that it is <weak>. With 10 questions asked, that may be chance.",
    ]
    assert absent == [
        "The run rules out that it is <absent>. An effect large enough to matter would have shown.",
        "It is true, but by too little to matter, that it is <slight>.",
    ]
    assert unknown == [
        "One question is unanswered because the run had too few items: whether it is <wide>. It would take more items."
    ]

    page = run.report.read_text()
    assert "<strong0>" not in page + run._repr_html_()
    on_the_page = " ".join(html.unescape(re.sub("<.*?>", "", page)).split())
    terminal = " ".join(cli("report", run.path)[1].split()[-170:])
    for sentence in (*found, *absent, *unknown):
        assert sentence in on_the_page
        assert sentence in terminal


def test_one_command_is_offered_for_all_that_more_items_would_settle(tiny_folder, tmp_path):
    for study in ("self-report", "roleplay"):
        innersay.run(study, tiny_folder, size="smoke", judges="none", out=tmp_path / "run")
    folder = RunFolder.open(tmp_path / "run")
    offered = settling_commands(folder, ["self-report", "roleplay"], "more items")
    assert offered == f"innersay audit {tiny_folder} --dtype float32 --judge none --budget 1h"


def test_items_are_drawn_without_regard_to_their_results_or_their_order():
    items = pl.DataFrame({"group": list("abcdefgh"), "result": range(8)})
    other = items.reverse().with_columns(result=pl.col("result") % 3)
    assert by_lot(items, 3)["group"].to_list() == by_lot(other, 3)["group"].to_list()
