"""The picture of a whole run: each finding's estimate against its smallest effect, grouped by outcome."""

from collections.abc import Sequence
from dataclasses import dataclass

from innersay.report import intervals
from innersay.report.briefing import in_words
from innersay.report.section import Section
from innersay.stats.findings import Finding, Outcome
from innersay.stats.looks import at_this_look, deciding_at

# Each outcome in plain words, with what it means.
HEADINGS: dict[Outcome, tuple[str, str]] = {
    "effect": ("Found", "It is there, it is large enough to matter, and its named rivals are ruled out."),
    "small": ("Too small to matter", "It is there, but stays inside the band."),
    "explained": ("Explained by something else", "It shows in the figures, but a simpler cause accounts for it."),
    "none": ("Ruled out", "An effect that matters would have shown."),
    "open": ("Needs more items", "The interval is too wide, or a check is not yet passed."),
    "unfit": ("Could not be tested", "The model, a probe or the judge failed a check, so these figures show nothing."),
    "not applicable": ("Does not apply", "Its premise does not hold in this model."),
}


@dataclass(frozen=True)
class Row:
    """One finding in the picture. It has a bar for each of its deciding estimates."""

    study: str
    title: str
    finding: Finding
    label: str
    bars: Sequence[intervals.Bar]


@dataclass(frozen=True)
class Group:
    """The findings that share an outcome."""

    outcome: Outcome
    heading: str
    meaning: str
    rows: Sequence[Row]


def overview(sections: Sequence[Section]) -> list[Group]:
    """Returns the picture's rows, under each outcome that has any.

    Args:
        sections: The run's studies.
    """
    rows = [_row(section, finding) for section in sections for finding in section.analysis.findings]
    groups = [
        Group(outcome, heading, meaning, [row for row in rows if row.finding.outcome == outcome])
        for outcome, (heading, meaning) in HEADINGS.items()
    ]
    return [group for group in groups if group.rows]


def _label(finding: Finding) -> str:
    """Only what was found is worded as a fact."""
    if finding.verdict == "found" or not finding.statement:
        return in_words(finding)
    return f"Whether {finding.statement}"


def _row(section: Section, finding: Finding) -> Row:
    with deciding_at(section.look):  # a narrower interval than the one that decided would seem to contradict it
        deciding = [at_this_look(section.analysis.estimates[name]) for name in finding.estimates]
    bars = [intervals.bar(estimate, finding.smallest_effect, intervals.EFFECTS) for estimate in deciding]
    return Row(section.name, section.description.title, finding, _label(finding), list(filter(None, bars)))
