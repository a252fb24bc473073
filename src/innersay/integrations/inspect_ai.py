"""A scorer for Inspect and a scanner for Inspect Scout. Inspect imports this module whenever it starts."""

from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import TaskState

from innersay.common.documents import Document


def _reader(run: str, study: str | None, probe: str | None, invert: bool) -> Callable[[Any], Document]:
    """Returns the function from Inspect's messages to the `value`, `explanation` and `metadata` of a result."""

    @cache
    def open_scanner() -> Any:
        """At the first use, since Scout hands the scanner to other processes, and the imports are slow."""
        from innersay.store.folder import RunFolder
        from innersay.workflows.saved_probes import fitting_model
        from innersay.workflows.scan.scanner import Scanner, saved_detector

        folder = RunFolder.open(Path(run).expanduser())
        return Scanner(saved_detector(folder, study, probe, invert), fitting_model(folder, None, any_model=False))

    def read(messages: Any) -> Document:
        from innersay.common import progress
        from innersay.common.errors import InputError
        from innersay.data.inspect_logs import as_turns
        from innersay.data.transcripts import Reading, each_transcript

        scanner = open_scanner()
        [transcript] = each_transcript([as_turns(messages)], Reading({}))
        with progress.quiet():
            [scored] = scanner.score([transcript.messages])
        if scored.problem:
            raise InputError(scored.problem)
        sentences = [f"What {scanner.model.info.name} represents on reading this. High is {scanner.detector.meaning}."]
        if (scored.distance or 0) > 1:
            sentences.append("The transcript lies far from the probe's training data.")
        metadata = {"turns": list(scored.turns), "windowed": scored.is_windowed, "distance": scored.distance}
        return {"value": scored.score, "explanation": " ".join(sentences), "metadata": metadata}

    return read


@scorer(metrics=[mean(), stderr()])
def probe_scorer(run: str, study: str | None = None, probe: str | None = None, invert: bool = False) -> Scorer:
    """Returns a scorer whose value is the probe's score of a sample's highest turn.

    Args:
        run: The folder of a run that has a probe. That run's own model reads the samples.
        study: Whose probe to use, in a run of several studies. The default is the first.
        probe: Which of the study's probes.
        invert: Whether a high score stands for the absence of the probe's label.
    """
    read = _reader(run, study, probe, invert)

    async def score(state: TaskState, _target: Target) -> Score:
        return Score(**read(state.messages))

    return score


if find_spec("inspect_scout"):
    from inspect_scout import Result, Scanner, Transcript, scanner

    @scanner(messages="all")
    def probe_scanner(
        run: str, study: str | None = None, probe: str | None = None, invert: bool = False
    ) -> Scanner[Transcript]:
        """Returns a scanner for Scout. It takes what `probe_scorer` takes, and gives the same value."""
        read = _reader(run, study, probe, invert)

        async def scan(transcript: Transcript) -> Result:
            return Result(**read(transcript.messages))

        return scan
