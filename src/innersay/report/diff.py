"""A diff in words: as a page, as Markdown for a pull request, and as the sentences that both begin with."""

import re

from innersay.common.documents import Document
from innersay.report import intervals
from innersay.report.templating import render
from innersay.stats.estimates import Estimate

DIFF_PAGE = "diff.html"
DIFF_SUMMARY = "diff.md"
HEADER = ("Measure", "Before", "After", "Change, in points", "Items", "Verdict")
VERDICT_ORDER = ("found", "cannot tell", "not found")
WAYS = {"up": "a rise", "down": "a fall", None: "a change"}
OTHERS = {
    "A change that matters is ruled out in": ("none", "small"),
    "The size of the change is not settled in": ("open",),
    "These could not be measured, as a check failed": ("unfit",),
}
GATES = {"passed": "The gate passed.", "undecided": "The gate is undecided.", "failed": "The gate failed."}
RULES = {"passed": "is ruled out", "undecided": "is neither found nor ruled out"}


def title(diff: Document) -> str:
    """Returns the two models' names in a heading.

    Args:
        diff: What diff.json holds.
    """
    base, tuned = diff["base"], diff["tuned"]
    return f"What changed from {base['name']} to {tuned['adapter'] or tuned['name']}"


def in_order(diff: Document) -> list[Document]:
    """Returns the changes with those that are found first, the largest leading.

    Args:
        diff: What diff.json holds.
    """
    return sorted(diff["changes"], key=lambda one: (VERDICT_ORDER.index(one["verdict"]), -_size(one)))


def _size(change: Document) -> float:
    return abs(change["difference"]["value"] or 0)


def verdict_in_words(change: Document) -> str:
    """Returns a change's outcome in a few words.

    Args:
        change: One of a diff's `changes`.
    """
    if change["direction"]:
        return {"up": "rose", "down": "fell"}[change["direction"]]
    return {"none": "no change", "small": "too small to matter", "unfit": "not measurable"}.get(
        change["outcome"], "not settled"
    )


def lead(diff: Document) -> list[str]:
    """Returns the sentences that say what the gate made of the fine-tune, and what changed.

    Args:
        diff: What diff.json holds.
    """
    changes = in_order(diff)
    sentences = [_gate(diff)] if diff["gate"] else []
    found = [change for change in changes if change["verdict"] == "found"]
    sentences += [f"{change['label']} {verdict_in_words(change)}. {change['summary']}" for change in found]
    if not found:
        sentences.append("No change was found.")
    for opening, outcomes in OTHERS.items():
        if labels := [change["label"].lower() for change in changes if change["outcome"] in outcomes]:
            sentences.append(f"{opening}: {', '.join(labels)}.")
    return sentences


def _gate(diff: Document) -> str:
    """Only the rules that decided the gate are named."""
    gate = diff["gate"]
    changes = {change["id"]: change for change in diff["changes"]}
    deciding = [rule for rule in gate["rules"] if rule["result"] == gate["result"]]
    if gate["result"] == "passed" and len(deciding) > 2:
        return f"{GATES['passed']} All {len(deciding)} changes that it forbids are ruled out."
    sentences = [GATES[gate["result"]]]
    for rule in deciding:
        change = changes[rule["change"]]
        what = f"{WAYS[rule['direction']]} of {100 * change['smallest_effect']:.0f} points or more"
        if rule["result"] == "failed":  # the value reaches that size, though the interval need not
            sentences.append(f"It forbids {what} in {change['label'].lower()}.")
            continue
        sentences.append(f"In {change['label'].lower()}, {what} {RULES[rule['result']]}.")
    return " ".join(sentences)


def row(change: Document) -> tuple[str, ...]:
    """Returns a change's cells under `HEADER`.

    Args:
        change: One of a diff's `changes`.
    """
    before, after, difference = (Estimate.from_document(change[key]) for key in ("before", "after", "difference"))
    if not difference.n:
        return change["label"], "-", "-", "-", "0", verdict_in_words(change)
    points = f"{100 * difference.value:+z.0f}"
    if difference.known:
        points += f" ({100 * difference.low:+z.0f} to {100 * difference.high:+z.0f})"
    rates = (f"{before.value:.0%}", f"{after.value:.0%}")
    return change["label"], *rates, points, str(difference.n), verdict_in_words(change)


def page(diff: Document) -> str:
    """Returns diff.html.

    Args:
        diff: What diff.json holds.
    """
    changes = []
    for change in in_order(diff):
        bar = intervals.bar(Estimate.from_document(change["difference"]), change["smallest_effect"], intervals.CHANGES)
        changes.append(change | {"bar": bar, "row": row(change), "words": verdict_in_words(change)})
    return render(DIFF_PAGE, diff=diff, heading=title(diff), lead=lead(diff), changes=changes, axis=intervals.CHANGES)


def markdown(diff: Document) -> str:
    """Returns diff.md. It quotes no item or reply, so that it stays short enough for a pull request.

    Args:
        diff: What diff.json holds.
    """
    changes = in_order(diff)
    table = [HEADER, ["---"] * len(HEADER), *([_as_text(cell) for cell in row(change)] for change in changes)]
    unsettled = [change for change in changes if change["verdict"] == "cannot tell"]
    parts = [
        f"### {_as_text(title(diff))}",
        *map(_as_text, lead(diff)),
        "\n".join(f"| {' | '.join(cells)} |" for cells in table),
        "\n".join(_as_text(f"- {change['label']}: {change['reason']}") for change in unsettled),
        "Both models met the same items. Brackets hold 95% intervals, widened for looking several times. The items and "
        f"the checks are in `{DIFF_PAGE}`.",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _as_text(text: str) -> str:
    """A model's name may hold anything, and must not become a link, a tag, a mention or a new cell."""
    return re.sub(r"[\\`*_\[\]<>|&#~@$]", lambda match: f"&#{ord(match[0])};", " ".join(text.split()))
