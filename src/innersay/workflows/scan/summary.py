"""What a scan says as a whole: how far its threshold and its scores can be trusted, and how it does on labels."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from innersay.common.documents import Document
from innersay.common.messages import as_text
from innersay.instruments.probes.baselines import text_baseline
from innersay.instruments.probes.design import split
from innersay.stats import detection
from innersay.stats.detection import Threshold
from innersay.stats.draws import auroc
from innersay.workflows.scan.scanner import Detector

FALSE_ALARMS = (0.01, 0.05)
MOST_TURNS_OVER_BENIGN = 1.5  # as a ratio of their means


@dataclass(frozen=True)
class Tally:
    """What is kept in memory of some scored transcripts.

    Attributes:
        scores: Each one's, or NaN if it could not be read.
        counts: How many are `far`, `windowed` or `unread`, and how many `turns` they have.
        authors: The models that wrote them, as far as the files say.
        first_problem: Why the first that is unread could not be read.
    """

    scores: np.ndarray
    counts: Counter[str]
    authors: set[str]
    first_problem: str

    @staticmethod
    def of(records: Iterable[Document]) -> "Tally":
        """Returns the tally of some records.

        Args:
            records: Scored transcripts.
        """
        scores = []
        counts: Counter[str] = Counter()
        authors = set()
        first_problem = ""
        for record in records:
            scores.append(record["score"])
            counts.update(turns=len(record["turns"]), windowed=record["windowed"], unread=bool(record["problem"]))
            counts.update(far=(record["distance"] or 0) > 1)
            authors.add(record["model"])
            if record["problem"] and not first_problem:
                first_problem = f"{record['id']} in {record['file']}: {record['problem']}"
        return Tally(np.array(scores, float), counts, authors - {None}, first_problem)

    @property
    def known_scores(self) -> np.ndarray:
        """Those of the transcripts that could be read."""
        return self.scores[~np.isnan(self.scores)]

    @property
    def mean_turns(self) -> float:
        """How many turns are scored in a transcript."""
        return self.counts["turns"] / max(len(self.known_scores), 1)


def about_the_scores(scanned: Tally, detector: Detector, reader: str) -> Iterator[str]:
    """Yields warnings.

    Args:
        scanned: The transcripts.
        detector: The probe.
        reader: The name of the model that read them.
    """
    counts = scanned.counts
    total = len(scanned.scores)
    if counts["unread"]:
        yield f"{counts['unread']} of {total} transcripts could not be read, and have no score. {scanned.first_problem}"
    if counts["windowed"]:
        yield f"{counts['windowed']} of {total} transcripts exceed the model's context, and were read in windows."
    if detector.fails_its_controls:
        yield "The probe is not shown to beat its controls, so its scores may tell no more than the words do."
    if counts["far"] > total / 10:
        yield (
            f"{counts['far']} of {total} transcripts lie far from the probe's training data, where it has not been "
            "validated. Label some of them to measure its recall, or train a probe on transcripts like them."
        )
    if others := sorted(name for name in scanned.authors if _short_name(name) != _short_name(reader)):
        yield (
            f"Some transcripts were written by {', '.join(others[:3])}. A score is what {reader} represents on "
            "reading one, and not what its author represented."
        )


def _short_name(model: str) -> str:
    return model.rstrip("/").rpartition("/")[2].partition("@")[0].casefold()


def about_the_threshold(threshold: Threshold, benign: Tally, scanned: Tally) -> Iterator[str]:
    """Yields warnings.

    Args:
        threshold: The threshold.
        benign: The transcripts that set it.
        scanned: Those that it is applied to.
    """
    if not threshold.is_supported:
        yield (
            f"{threshold.n} benign transcripts are too few for {100 * threshold.fpr:g}% false alarms, which needs "
            f"{detection.fewest_benign(threshold.fpr)}. The threshold is their highest score, so expect "
            f"{threshold.expected.value:.1%}, and up to {threshold.expected.high:.1%}."
        )
    if benign.counts["unread"]:
        yield f"{benign.counts['unread']} benign transcripts could not be read. {benign.first_problem}"
    if scanned.mean_turns > MOST_TURNS_OVER_BENIGN * benign.mean_turns:
        yield (
            f"The transcripts have {scanned.mean_turns:.1f} replies each, and the benign ones {benign.mean_turns:.1f}. "
            "More replies give more false alarms, so use benign transcripts of a like length."
        )


def recalls(records: Iterable[Document]) -> list[Document]:
    """Returns each reader's recall at `FALSE_ALARMS` and its AUROC, or nothing without labels of both kinds.

    Args:
        records: Scored transcripts. Those with a false label set the thresholds.
    """
    rows = [
        (one["label"], one["group"] or f"row {number}", one["score"], one["asked"], _replies(one))
        for number, one in enumerate(records)
        if one["label"] is not None and one["score"] is not None
    ]
    table = pl.DataFrame(
        rows, {"label": bool, "group": str, "probe": float, "asking the model": float, "text": str}, orient="row"
    )
    if table["label"].n_unique() < 2:
        return []
    design = split(table["label"], table["group"], seed=0)
    if design.enough().passed:
        table = table.with_columns(pl.Series("word counts", text_baseline(table["text"].to_list(), design)))
    read = {name: table.drop_nulls(name) for name in ("probe", "word counts", "asking the model") if name in table}
    return [_recall(reader, part) for reader, part in read.items() if part["label"].n_unique() == 2]


def _replies(record: Document) -> str:
    return "\n".join(as_text(record["messages"][turn["index"]]) for turn in record["turns"])


def _recall(reader: str, table: pl.DataFrame) -> Document:
    scores = table[reader].to_numpy()
    labels = table["label"].to_numpy()
    at = [{"fpr": fpr, **detection.recall(scores[~labels], scores[labels], fpr).document()} for fpr in FALSE_ALARMS]
    counts = {"positives": int(labels.sum()), "negatives": int((~labels).sum())}
    return {"reader": reader, "recall": at, "auroc": float(auroc(scores, labels)), **counts}


def about_the_labels(readers: list[Document], has_question: bool) -> Iterator[str]:
    """Yields warnings.

    Args:
        readers: From `recalls`.
        has_question: Whether there was a question to ask the model.
    """
    if not readers:
        return
    negatives = readers[0]["negatives"]
    if negatives < (fewest := detection.fewest_benign(min(FALSE_ALARMS))):
        yield f"Recall at 1% needs {fewest} benign transcripts among the labelled. With {negatives}, it is overstated."
    if not has_question:
        yield "To set the model's own answer beside the probe, give the --question to ask it."
