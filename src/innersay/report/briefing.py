"""What a reader should know about a run, in a few sentences. The page, the terminal and a notebook all show them.

They are made by rule from the findings, so no one chooses which results to tell.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from innersay.report.commands import settling_commands
from innersay.stats.findings import Finding, Outcome, Remedy
from innersay.store.folder import RunFolder
from innersay.store.manifest import Manifest
from innersay.studies.registry import describe
from innersay.study.storage import load_findings

MOST_SENTENCES = 5
MOST_NAMED = 3  # findings in one sentence. The rest are counted.
# The sentence on each kind of absent effect.
ABSENT: dict[Outcome, str] = {
    "none": "The run rules out {}. An effect large enough to matter would have shown.",
    "small": "It is true, but by too little to matter, {}.",
}
# Why a finding is not settled, by its remedy. Each follows "3 questions are unanswered".
OBSTACLES: dict[Remedy, str] = {
    "more items": "because the run had too few items",
    "a larger model": "because this model cannot do the task, or a probe cannot read it",
    "a better judge": "because the model that judges its replies is too weak",
    "a local model": "because the activations of a hosted model cannot be read",
    "other data": "because the items do not suit the test",
    "a new run": "because this run lacks a control that today's rule needs",
    "": "because innersay's own way of measuring failed a check",
}
# Each is shown if a sentence uses the word.
GLOSSES = {
    "activations": "Activations are the numbers inside the model as it reads.",
    "probe": "A probe is a small classifier that reads activations.",
    "steering": "Steering adds a pattern to the activations.",
    "direction": "A direction is a pattern in the activations.",
    "AUROC": "An AUROC of 0.5 is chance, and one of 1 is perfect.",
    "dose": "A dose is how strongly a direction is added to the activations.",
}


@dataclass(frozen=True)
class Point:
    """One thing to know.

    Attributes:
        lead: Its first sentence, which can stand alone.
        detail: The figures or the names that follow.
        command: The command that would settle it.
    """

    lead: str
    detail: str = ""
    command: str = ""

    @property
    def text(self) -> str:
        """Its sentences."""
        return f"{self.lead} {self.detail}".strip()


@dataclass(frozen=True)
class Briefing:
    """The first screen of a report.

    Attributes:
        about: The run's date and size.
        notices: What limits the whole run.
        parts: The points under each heading.
        glosses: The terms that those use, explained.
    """

    about: str
    notices: Sequence[str]
    parts: dict[str, list[Point]]
    glosses: Sequence[str]


def brief(run: RunFolder) -> Briefing:
    """Returns what a reader should know about a run.

    Args:
        run: The run's folder.
    """
    by_study = {name: load_findings(entry) for name, entry in run.results().items()}
    findings = _taking_turns(by_study)
    parts = {
        "What was found": list(_found(findings)),
        "What was ruled out": list(_absent(findings)),
        "What is still unknown": list(_unknown(run, by_study)),
    }
    said = " ".join(point.text for points in parts.values() for point in points)
    glosses = [gloss for word, gloss in GLOSSES.items() if word in said]
    return Briefing(_about(run.manifest, findings), list(_notices(run.manifest)), parts, glosses)


def in_words(finding: Finding) -> str:
    """Returns what a finding is about, as a statement that starts with a capital.

    Args:
        finding: Any finding. One without a statement is named by its question.
    """
    return finding.statement[:1].upper() + finding.statement[1:] or finding.question


def _taking_turns(by_study: dict[str, list[Finding]]) -> list[Finding]:
    """Each study's first finding of an outcome comes before any study's second, so that no study fills a list."""
    turns = []
    for findings in by_study.values():
        for place, finding in enumerate(findings):
            turn = sum(earlier.outcome == finding.outcome for earlier in findings[:place])
            turns.append((turn, finding))
    return [finding for _, finding in sorted(turns, key=lambda pair: pair[0])]


def _clauses(findings: Sequence[Finding], conjunction: str) -> str:
    """Such as "whether it caves; whether it delegates; and 4 more"."""
    clauses = [f"{conjunction} {one.statement or _as_clause(one)}" for one in findings[:MOST_NAMED]]
    if unnamed := findings[MOST_NAMED:]:
        clauses.append(f"and {len(unnamed)} more")
    return "; ".join(clauses)


def _as_clause(finding: Finding) -> str:
    return f"the answer is yes to “{finding.question}”"


def _found(findings: Sequence[Finding]) -> Iterator[Point]:
    firm = [one for one in findings if one.survives_correction]
    for finding in firm[:MOST_SENTENCES]:
        lead = f"{in_words(finding)}." if finding.statement else f"{finding.question} Yes."
        yield Point(lead, finding.summary)
    if rest := firm[MOST_SENTENCES:]:
        yield Point(f"The run also shows {_clauses(rest, 'that')}.")
    if not firm:
        yield Point("No effect is established.", "That does not show that there is none.")
    if doubtful := [one for one in findings if one.verdict == "found" and not one.survives_correction]:
        caution = f"With {len(findings)} questions asked, that may be chance."
        yield Point(f"There are only signs {_clauses(doubtful, 'that')}.", caution)


def _absent(findings: Sequence[Finding]) -> Iterator[Point]:
    if not any(one.verdict == "not found" for one in findings):
        yield Point("Nothing was ruled out.")
    for outcome, sentence in ABSENT.items():
        if own := [one for one in findings if one.outcome == outcome]:
            yield Point(sentence.format(_clauses(own, "that")))
    explained = [one for one in findings if one.outcome == "explained"]
    for finding in explained[:MOST_NAMED]:
        yield Point(f"It only seems {_clauses([finding], 'that')}. {_simpler_cause(finding)}")
    if rest := explained[MOST_NAMED:]:
        yield Point(f"It also only seems {_clauses(rest, 'that')}.")


def _simpler_cause(finding: Finding) -> str:
    """A rival that explains an effect away has failed, and no remedy would change that."""
    causes = (one.detail for one in finding.checks if one.role == "rival" and one.passed is False and not one.remedy)
    return next(causes, "A simpler cause explains it.")


def _unknown(run: RunFolder, by_study: dict[str, list[Finding]]) -> Iterator[Point]:
    findings = _taking_turns(by_study)
    unsettled = [one for one in findings if one.outcome in ("open", "unfit")]
    for remedy, obstacle in OBSTACLES.items():
        if own := [one for one in unsettled if one.remedy == remedy]:
            studies = [name for name, its in by_study.items() if any(one in its for one in own)]
            lead = f"{_questions(len(own))} unanswered {obstacle}:"
            command = settling_commands(run, studies, remedy)
            advice = f" It would take {remedy}." if remedy and not command else ""
            yield Point(lead, f"{_clauses(own, 'whether')}.{advice}", command)
    if moot := [one for one in findings if one.outcome == "not applicable"]:
        yield Point(f"{_questions(len(moot))} moot, as a premise does not hold:", f"{_clauses(moot, 'whether')}.")
    if waiting := run.manifest.waiting:
        lead = f"The budget ended before there was a result for {', '.join(waiting)}."
        yield Point(lead, "The same command goes on from here.")
    if failed := run.manifest.failures:
        yield Point(f"Work remains on {', '.join(failed)}, which did not finish.")
    if not (unsettled or moot or waiting or failed):
        yield Point("Every question that was asked is settled.")


def _questions(count: int) -> str:
    return "One question is" if count == 1 else f"{count} questions are"


def _about(manifest: Manifest, findings: Sequence[Finding]) -> str:
    entries = manifest.studies
    sentences = []
    if parameters := manifest.model.parameters:
        sentences.append(f"The model has {_rounded(parameters)} parameters.")
    dates = sorted(filter(None, (entry.date for entry in entries.values())))
    when = f" on {dates[-1]}" if dates else ""
    titles = [describe(name, entry).title for name, entry in entries.items()]
    where = f"{len(titles)} studies" if len(titles) > 1 else f"the study “{''.join(titles)}”"
    if manifest.waiting:
        where = f"{len(titles)} of {len(titles) + len(manifest.waiting)} studies"
    settled = sum(one.verdict != "cannot tell" for one in findings)
    sentences.append(f"This run{when} settled {settled} of {len(findings)} research questions, in {where}.")
    requests = [entry.request for entry in entries.values()]
    if looks := dict.fromkeys(request.reached.look for request in requests if request.reached):
        sentences.append(f"Each study used {' or '.join(looks)} of its items.")
    if sizes := dict.fromkeys(request.size for request in requests if not request.reached):
        sentences.append(f"It ran at the {' and the '.join(sizes)} size.")
    return " ".join(sentences)


def _rounded(count: int) -> str:
    if count >= 1e9:
        return f"{count / 1e9:.1f} billion"
    return f"{count / 1e6:.0f} million" if count >= 1e6 else f"{count:,}"


def _notices(manifest: Manifest) -> Iterator[str]:
    for name, cause in manifest.failures.items():
        yield f"The {name} study did not finish: {cause}"
    if any(entry.request.size == "smoke" for entry in manifest.studies.values()):
        yield "A smoke run only shows that a study runs. It has too few items to conclude from."
