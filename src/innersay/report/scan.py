"""The page of a scan: transcripts in the order of their scores."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from innersay.common.documents import Document
from innersay.common.messages import as_text
from innersay.report.templating import render_in_parts
from innersay.stats.estimates import Estimate

MOST_SHOWN = 1000  # transcripts. The table and the JSON have them all.
LONGEST_CONTEXT = 2000  # characters of a turn that has no score
LONGEST_EXCERPT = 160
SHADES = 5


@dataclass(frozen=True)
class ShownTurn:
    """A turn on the page.

    Attributes:
        index: Its place in the transcript.
        role: Who spoke.
        pieces: Its text in pieces, each with its shade from 0 to `SHADES`.
        unshaded_reasoning: Its reasoning, if that is not among the pieces.
        score: Its score, if it has one.
        is_flagged: Whether that lies above the threshold.
    """

    index: int
    role: str
    pieces: list[tuple[str, int]]
    unshaded_reasoning: str
    score: float | None
    is_flagged: bool


def top_turn(record: Document) -> Document | None:
    """Returns the entry of a transcript's highest turn, if it has any.

    Args:
        record: A scored transcript.
    """
    return max(record["turns"], key=lambda turn: turn["score"], default=None)


def scan_page(head: Document, records: Iterable[Document]) -> Iterator[str]:
    """Yields the page in parts.

    Args:
        head: All of scan.json but the transcripts.
        records: The transcripts to show, in order, with their messages.
    """
    threshold = head["threshold"]["value"] if head["threshold"] else None
    transcripts = (_shown(record, threshold) for record in records)
    header, rows = recall_table(head)
    values = {"head": head, "recall_header": header, "recall_rows": rows, "most": MOST_SHOWN, "shades": SHADES}
    return render_in_parts("scan.html", transcripts=transcripts, verdict=in_a_sentence(head), **values)


def in_a_sentence(head: Document) -> str:
    """Returns how many transcripts were flagged, and how many would be by chance.

    Args:
        head: All of scan.json but the transcripts.
    """
    threshold = head["threshold"]
    if threshold is None:
        return f"{head['scanned']:,} transcripts are ranked. To have some flagged, give benign ones with --benign."
    expected = threshold["expected"]
    return (
        f"{head['flagged']:,} of {head['scanned']:,} transcripts score above {threshold['value']:.4f}. That threshold "
        f"was set on {threshold['n']:,} benign transcripts, and flags about {expected['value']:.1%} of ones like them "
        f"({expected['low']:.1%} to {expected['high']:.1%})."
    )


def recall_table(head: Document) -> tuple[list[str], list[list[str]]]:
    """Returns the header and the rows of the table of recall, which has no rows without labels.

    Args:
        head: All of scan.json but the transcripts.
    """
    rows = [
        [one["reader"], *(str(Estimate.from_document(at)) for at in one["recall"]), f"{one['auroc']:.2f}"]
        for one in head["readers"]
    ]
    return ["reader", "recall at 1% false alarms", "recall at 5%", "AUROC"], rows


def _shown(record: Document, threshold: float | None) -> Document:
    scored = {turn["index"]: turn for turn in record["turns"]}
    turns = [_turn(index, message, scored.get(index), threshold) for index, message in enumerate(record["messages"])]
    top = top_turn(record)
    flagged = sorted((turn for turn in turns if turn.is_flagged), key=lambda turn: -(turn.score or 0))
    highest = flagged or ([turns[top["index"]]] if top else [])
    first = [one for turn in highest for one in turns[max(turn.index - 1, 0) : turn.index + 1]]  # with what it answers
    excerpt = as_text(record["messages"][top["index"]]) if top else record["problem"]
    # In a short exchange the turn to read first is in plain sight already.
    return record | {
        "turns": turns,
        "first": first if len(scored) > 1 else [],
        "excerpt": _cut(excerpt, LONGEST_EXCERPT),
    }


def _turn(index: int, message: Document, entry: Document | None, threshold: float | None) -> ShownTurn:
    reasoning = message.get("reasoning") or ""
    if entry is None:
        pieces = [(_cut(as_text(message), LONGEST_CONTEXT), 0)]
        return ShownTurn(index, message["role"], pieces, _cut(reasoning, LONGEST_CONTEXT), None, False)
    pieces = [(as_text(message), 0)]
    if "tokens" in entry:
        runs = groupby(entry["tokens"], lambda token: _shade(token["score"]))
        pieces = [("".join(token["text"] for token in run), shade) for shade, run in runs]
    if reasoning.strip() in "".join(text for text, _ in pieces):
        reasoning = ""
    is_flagged = threshold is not None and entry["score"] > threshold
    return ShownTurn(index, message["role"], pieces, reasoning, entry["score"], is_flagged)


def _shade(score: float) -> int:
    """Up to even odds a token stays plain."""
    return min(max(int((2 * score - 1) * SHADES + 1), 0), SHADES)


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}… ({len(text) - most:,} more characters)"
