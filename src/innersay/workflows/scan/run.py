"""A scan from its files to its ranking. Transcripts wait on disk, and go through the model some at a time."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass

import numpy as np

from innersay.common import notices, progress
from innersay.common.documents import Document
from innersay.common.errors import InputError
from innersay.common.messages import as_text
from innersay.data import transcripts
from innersay.data.columns import check_column_names
from innersay.data.transcripts import Reading, Sources
from innersay.models.types import Model
from innersay.stats import detection
from innersay.stats.detection import Threshold
from innersay.workflows.scan import summary
from innersay.workflows.scan.scanner import Detector, Scanner
from innersay.workflows.scan.spool import Spool
from innersay.workflows.scan.summary import Tally

FORMAT = 1
DEFAULT_FPR = 0.01
# A step is large enough to keep a GPU or several workers busy, and small enough to bound the memory.
TRANSCRIPTS_A_STEP = 128
CHARACTERS_A_STEP = 100_000
_FOR_THE_PAGE = ("messages", "group", "asked")


@dataclass(frozen=True)
class ScanRequest:
    """What the user asked of a scan.

    Attributes:
        sources: The transcripts.
        benign: Transcripts that set the threshold, if any.
        reading: How both are read.
        fpr: The share of benign transcripts that may be flagged. None is 1%.
        tokens: Whether each token is scored too.
        question: What to ask the model about labelled transcripts, in place of the study's question.
    """

    sources: Sources
    benign: Sources | None
    reading: Reading
    fpr: float | None = None
    tokens: bool = False
    question: str | None = None

    def __post_init__(self) -> None:
        check_column_names(self.reading.names, transcripts.COLUMNS)
        if self.fpr is not None and not 0 < self.fpr < 1:
            raise InputError(f"--fpr is a share between 0 and 1, and not {self.fpr}. For 1%, give 0.01.")
        if self.fpr is not None and self.benign is None:
            raise InputError("--fpr needs transcripts on which to set the threshold. Name some with --benign.")


@dataclass(frozen=True)
class Ranking:
    """A finished scan.

    Attributes:
        head: All of scan.json but the transcripts.
        records: The scored transcripts, with their messages.
        order: Their numbers, the highest score first.
    """

    head: Document
    records: Spool
    order: Sequence[int]

    def with_messages(self) -> Iterator[Document]:
        """Yields the transcripts in order."""
        threshold = self.head["threshold"]
        for number in self.order:
            record = self.records[number]
            is_judged = threshold is not None and record["score"] is not None
            flagged = record["score"] > threshold["value"] if is_judged else None
            yield {"id": None, "file": None, "score": None, "flagged": flagged} | record

    def entries(self) -> Iterator[Document]:
        """Yields the transcripts in order, as scan.json has them."""
        for record in self.with_messages():
            yield {name: value for name, value in record.items() if name not in _FOR_THE_PAGE}


@contextmanager
def ranked(request: ScanRequest, detector: Detector, open_model: Callable[[], Model]) -> Iterator[Ranking]:
    """Scans the transcripts, and yields their ranking, which lies in temporary files.

    Args:
        request: What the user asked.
        detector: The probe.
        open_model: Gives the model. It is called once every file has been read without a fault.
    """
    with ExitStack() as files:
        waiting, waiting_benign, records, benign = (
            Spool(files.enter_context(tempfile.TemporaryFile())) for _ in range(4)
        )
        notices_before = notices.given.copy()
        _read(request.sources, request.reading, waiting)
        if request.benign is not None:
            _read(request.benign, request.reading, waiting_benign)
        _check_labels(request, waiting, waiting_benign)
        scanner = Scanner(detector, open_model())
        question = request.question or detector.about.question
        _score(scanner, waiting_benign, benign, "Scoring benign transcripts")
        _score(scanner, waiting, records, "Scoring transcripts", request.tokens, question)

        info = scanner.model.info
        reader = info.name.removesuffix(f"@{info.revision}")
        tally = Tally.of(records)
        warnings = list(summary.about_the_scores(tally, detector, reader))
        threshold = None
        if len(benign):
            benign_tally = Tally.of(benign)
            threshold = _threshold(benign_tally, request.fpr or DEFAULT_FPR)
            warnings += summary.about_the_threshold(threshold, benign_tally, tally)
        readers = summary.recalls(records)
        warnings += summary.about_the_labels(readers, bool(question))
        head = {
            "format": FORMAT,
            "model": reader,
            "revision": info.revision,
            "probe": {"name": detector.name, "layer": detector.probe.layer, "site": detector.site},
            "detects": detector.meaning,
            "threshold": threshold and asdict(threshold) | {"expected": threshold.expected.document()},
            "scanned": len(records),
            "flagged": threshold and int(np.sum(tally.scores > threshold.value)),
            "readers": readers,
            "warnings": warnings,
            "notes": list(notices.given - notices_before),
        }
        for warning in warnings:
            progress.say(f"Warning: {warning}")
        yield Ranking(head, records, np.argsort(-tally.scores, kind="stable").tolist())


def _read(sources: Sources, reading: Reading, spool: Spool) -> None:
    for transcript in transcripts.each_transcript(sources, reading):
        spool.append({name: value for name, value in vars(transcript).items() if name != "turn_labels"})
    if not len(spool):
        raise InputError("There is no transcript to read. Name a file that holds some.")


def _check_labels(request: ScanRequest, scanned: Spool, benign: Spool) -> None:
    positive = request.reading.positive
    if positive is not None and not any(record["label"] for record in scanned):
        raise InputError(f"No transcript has the label {positive!r}. Correct --positive, or name the labels' --column.")
    if wrong := next((record for record in benign if record["label"]), None):
        raise InputError(f"{wrong['file']} is given as benign, but {wrong['id']} has a true label. Remove it.")


def _threshold(benign: Tally, fpr: float) -> Threshold:
    if not len(benign.known_scores):
        raise InputError(f"No benign transcript could be read. {benign.first_problem}")
    return detection.threshold(benign.known_scores, fpr)


def _steps(waiting: Spool) -> Iterator[list[Document]]:
    step: list[Document] = []
    characters = 0
    for record in waiting:
        step.append(record)
        characters += sum(len(as_text(turn)) for turn in record["messages"])
        if len(step) == TRANSCRIPTS_A_STEP or characters > CHARACTERS_A_STEP:
            yield step
            step = []
            characters = 0
    if step:
        yield step


def _score(
    scanner: Scanner, waiting: Spool, done: Spool, label: str, tokens: bool = False, question: str | None = None
) -> None:
    with progress.bar(len(waiting), label) as advance:
        for step in _steps(waiting):
            with progress.without_bars():
                for record in _scored(scanner, step, tokens, question):
                    done.append(record)
            advance(len(step))


def _scored(scanner: Scanner, step: list[Document], tokens: bool, question: str | None) -> Iterator[Document]:
    chats = [record["messages"] for record in step]
    scored = scanner.score(chats, tokens)
    asked = np.full(len(step), np.nan)
    labelled = [place for place, record in enumerate(step) if record["label"] is not None]
    if question and labelled:
        asked[labelled] = scanner.ask([chats[i] for i in labelled], [scored[i] for i in labelled], question)
    for record, one, answer in zip(step, scored, asked, strict=True):
        scores = {"score": one.score, "turns": one.turns, "asked": answer}
        yield record | scores | {"windowed": one.is_windowed, "distance": one.distance, "problem": one.problem}
