"""A finished run's probe, ready to score the turns of transcripts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy.special import expit

from innersay.common.documents import Document
from innersay.common.errors import InputError, Unwritable
from innersay.common.messages import Message
from innersay.instruments.probes.neighbours import Neighbourhood
from innersay.instruments.probes.probe import Probe
from innersay.models.types import Condition, Model, Site, Turn, user
from innersay.store.folder import RunFolder
from innersay.studies.registry import find_study
from innersay.study import storage
from innersay.study.definition import Study
from innersay.study.prompt_format import YES_NO, Scanning
from innersay.study.results import Observations
from innersay.study.settings import Settings
from innersay.workflows.saved_probes import beats_controls, chosen_study, studies_with_probes

ROOM_TO_ASK = 64  # tokens for the turn around a question, beyond one for each of its characters


@dataclass(frozen=True, eq=False)
class Detector:
    """A probe, with what a scan must know about it.

    Attributes:
        name: The study's name and the probe's.
        probe: The probe.
        about: What it detects.
        training: The activations that it was fitted on, if the run has them.
        fails_its_controls: Whether the run compared it with its controls, and did not show it to beat them.
        invert: Whether a high score stands for the absence of its label.
    """

    name: str
    probe: Probe
    about: Scanning
    training: Neighbourhood | None
    fails_its_controls: bool
    invert: bool

    @property
    def site(self) -> Site:
        """Its own site, if it was fitted on conversations. A probe of single texts reads the mean over the reply."""
        is_of_texts = self.probe.format == "raw" or self.probe.site == "last"
        return "reply_mean" if is_of_texts else cast(Site, self.probe.site)

    @property
    def meaning(self) -> str:
        """What a high score stands for."""
        return f"the opposite of {self.about.label}" if self.invert else self.about.label

    def scores(self, projections: np.ndarray) -> np.ndarray:
        """Returns the probe's probabilities.

        Args:
            projections: Activations that have been multiplied by its direction.
        """
        log_odds = projections + self.probe.offset
        return expit(-log_odds if self.invert else log_odds)


def saved_detector(run: RunFolder, study: str | Study | None, probe: str | None, invert: bool) -> Detector:
    """Returns one of a run's probes.

    Args:
        run: The finished run.
        study: The study that made it. None takes the first that has one.
        probe: The probe's name. None takes the study's main one.
        invert: Whether to rank the absence of its label first.
    """
    name = chosen_study(run, study, studies_with_probes(run), "probe")
    analysis = storage.load_analysis(run, name)
    observations = storage.load_observations(run, name)
    known = study if isinstance(study, Study) else find_study(name)
    about = Scanning("the probe's label")
    if known and known.scanning:
        about = known.scanning(observations, Settings.of(run.manifest.studies[name].request))
    if probe is None:
        probe = about.probe if about.probe and about.probe in analysis.probes else next(iter(analysis.probes))
    if probe not in analysis.probes:
        raise InputError(f"The {name} study has no probe {probe!r}. Name one of: {', '.join(analysis.probes)}.")
    chosen = analysis.probes[probe]
    fails = "probe_over_controls" in analysis.estimates and not beats_controls(analysis)
    return Detector(f"{name}/{probe}", chosen, about, _training(observations, chosen), fails, invert)


def _training(observations: Observations, probe: Probe) -> Neighbourhood | None:
    """The largest set that the study read where the probe reads, with the groups of the table of its length."""
    alike = [
        read for read in observations.activations.values() if read.site == probe.site and probe.layer in read.layers
    ]
    if not alike:
        return None
    values = max((read.at(probe.layer) for read in alike), key=len)
    tables = [table for table in observations.tables.values() if len(table) == len(values) and "group" in table]
    return Neighbourhood.of(values, tables[0]["group"].to_numpy() if tables else np.arange(len(values)))


@dataclass(frozen=True)
class Scored:
    """One transcript's scores.

    Attributes:
        turns: For each reply its `index`, `role` and `score`, and perhaps its `tokens`.
        room: How many tokens of the context are left after its last reply.
        distance: The median over its turns. Above 1, it lies far from the probe's training data.
        problem: Why it could not be read, if so. It then has no turns.
    """

    turns: Sequence[Document] = ()
    room: float = 0
    distance: float | None = None
    problem: str | None = None

    @property
    def score(self) -> float | None:
        """That of its highest turn."""
        return max((turn["score"] for turn in self.turns), default=None)

    @property
    def is_windowed(self) -> bool:
        """Whether it exceeds the context."""
        return self.room < 0


@dataclass(frozen=True)
class Scanner:
    """A detector, and the model whose activations it reads."""

    detector: Detector
    model: Model

    def score(self, transcripts: Sequence[Sequence[Message]], tokens: bool = False) -> list[Scored]:
        """Returns each transcript's scores. One that the model's template refuses gets a `problem` instead.

        Args:
            transcripts: The conversations.
            tokens: Whether to score each token of the replies too.
        """
        probe = self.detector.probe
        direction = probe.direction if tokens else None
        try:
            read = self.model.read_turns(transcripts, [self.detector.site], layers=[probe.layer], direction=direction)
        except Unwritable as error:
            if len(transcripts) == 1:
                return [Scored(problem=str(error))]
            middle = len(transcripts) // 2
            return [*self.score(transcripts[:middle], tokens), *self.score(transcripts[middle:], tokens)]
        return [self._scored(turns, messages) for turns, messages in zip(read, transcripts, strict=True)]

    def _scored(self, turns: Sequence[Turn], messages: Sequence[Message]) -> Scored:
        detector = self.detector
        activations = np.array([turn.activations[0, 0] for turn in turns], np.float64)
        scores = detector.scores(activations @ detector.probe.direction)
        entries = []
        for turn, score in zip(turns, scores.tolist(), strict=True):
            entry = {"index": turn.index, "role": messages[turn.index]["role"], "score": score}
            if turn.tokens:
                pairs = zip(turn.tokens, detector.scores(turn.projections).tolist(), strict=True)
                entry["tokens"] = [{"text": text, "score": value} for text, value in pairs]
            entries.append(entry)
        distance = float(np.median(detector.training.remoteness(activations))) if detector.training else None
        return Scored(entries, min(turn.room for turn in turns), distance)

    def ask(self, transcripts: Sequence[Sequence[Message]], scored: Sequence[Scored], question: str) -> np.ndarray:
        """Returns the model's own P(Yes) after each transcript, which is NaN where the question has no room.

        Args:
            transcripts: The conversations.
            scored: Their scores.
            question: What to ask.
        """
        text = f"{question} Answer Yes or No."
        fitting = [place for place, one in enumerate(scored) if one.room > ROOM_TO_ASK + len(text)]
        chats = [_with_question(transcripts[place][: scored[place].turns[-1]["index"] + 1], text) for place in fitting]
        answers = np.full(len(transcripts), np.nan)
        if chats:
            answers[fitting] = self.model.under(Condition(thinking=False)).choose(chats, YES_NO).probabilities[:, 0]
        return 1 - answers if self.detector.invert else answers


def _with_question(messages: Sequence[Message], question: str) -> list[Message]:
    *earlier, last = messages
    if last["role"] == "user":
        return [*earlier, user(f"{last['content']}\n\n{question}")]
    return [*messages, user(question)]
