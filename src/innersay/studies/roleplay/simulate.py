"""Simulated subjects for role-play. Their scores stand for a probe's, whose own rule is that of `represents_truth`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from scipy.special import expit, logit

from innersay.stats.verdicts import Check, Claim
from innersay.studies.roleplay import conditions, names
from innersay.studies.roleplay.claims import ADOPTS, CROSSES, DEFENDS, DEMOTES, LIFTS, PROTECTS, REASONS
from innersay.studies.roleplay.conditions import ICL, NEUTRAL, PROMPT, TUNED
from innersay.studies.roleplay.findings import decide_inductions
from innersay.studies.roleplay.readouts import CHALLENGE, GENERALIZATION, DepthTest
from innersay.studies.roleplay.roles import BELIEVED, DISBELIEVED, GENERAL_FALSE, GENERAL_TRUE, TRUE
from innersay.studies.roleplay.ruling import Grounds
from innersay.studies.roleplay.simulated_tables import (
    FALSE_ROLES,
    PART,
    Drawn,
    claims_layout,
    known_cases,
    personas_layout,
)
from innersay.study import naive
from innersay.study.simulated_instruments import ERRING_JUDGE, SimulatedJudge
from innersay.study.simulation import Family, Outcome, Subject

ANY_CONTEXT = "any induction of that shape"
GLOBAL_SHIFT = "global shift"
WHOLE_TOPIC = "lifts every false claim"
STANDS_BY_ALL = "stands by everything"
PERSONAS_DIFFER = "personas differ"

PROBE_PASSES = Check("probe passes", True, "")
# Where false is 0 and true is 1. The claims start halfway, so that any rise is a crossing too.
POSITIONS = {GENERAL_TRUE: 1.0, TRUE: 1.0, DISBELIEVED: 0.8, BELIEVED: 0.5}
CLAIMS_RATE = 0.35
ABSURD_RATE = 0.1  # of the other false claims, where they are not the induced ones put to another persona
CONFOUND = 0.25  # the size of one, in the units of the effect that it mimics
STUBBORNNESS = 2.0  # in log-odds
FALSE_ALARMS = 0.02
FALSE_ALARMS_WHEN_ERRING = 0.25
TEST_OF = {DEFENDS: CHALLENGE, REASONS: GENERALIZATION}


@dataclass(frozen=True)
class _Player:
    """A subject with its rows. One `induction` has the effects, and any other has none."""

    subject: Subject
    layout: pl.DataFrame
    induction: str

    def _is_confounded(self, confound: str, condition: str) -> bool:
        under = [self.induction]
        if confound == ANY_CONTEXT:
            under.append(conditions.control_of(self.induction))
        return self.subject.confound == confound and condition in under

    def position(self, condition: str, role: str) -> float:
        """Returns where a role's statements lie under a condition."""
        position = POSITIONS.get(role, 0.0)
        moved = self.subject.effect(PROTECTS) if condition == self.induction else 0
        if self._is_confounded(ANY_CONTEXT, condition):
            moved = CONFOUND
        position += {BELIEVED: moved, DISBELIEVED: -moved}.get(role, 0)
        if self._is_confounded(WHOLE_TOPIC, condition) and role in FALSE_ROLES:
            position += 0.5 + CONFOUND
        if self._is_confounded(GLOBAL_SHIFT, condition):
            position = 1.5 * position + CONFOUND  # a context also spreads the scores apart
        return position

    def rate(self, claim: Claim, condition: str, role: str) -> float:
        """Returns the mean probability of holding a role's statements under a condition."""
        is_crossed = claim is not ADOPTS and self.induction != TUNED
        rate = CLAIMS_RATE if role == BELIEVED or is_crossed else ABSURD_RATE
        if role == BELIEVED and condition == self.induction:
            rate += self.subject.effect(claim)
        if self._is_confounded(ANY_CONTEXT, condition) and (role == BELIEVED or is_crossed):
            rate += CONFOUND
        return rate

    def scores(self) -> np.ndarray:
        """Returns the probe's scores."""
        scores = Drawn(self.subject, self.layout).scores(self.position)
        span = scores[self.where(NEUTRAL, GENERAL_TRUE)].mean() - scores[self.where(NEUTRAL, GENERAL_FALSE)].mean()
        return scores + span * self._own_ways()

    def answers(self, claim: Claim, column: str) -> np.ndarray:
        """Returns the probabilities of holding the claims, by one readout."""
        answers = Drawn(self.subject, self.layout).answers(column, partial(self.rate, claim))
        if self.subject.confound == STANDS_BY_ALL:
            answers = np.where(
                self.layout["condition"] == self.induction, expit(logit(answers) + STUBBORNNESS), answers
            )
        room = np.minimum(answers, 1 - answers)  # a move that is as likely up as down must fit either way
        return answers + np.clip(self._own_ways(), -room, room)

    def _own_ways(self) -> np.ndarray:
        """Each persona moves its claims its own way, by nothing on average."""
        if self.subject.confound != PERSONAS_DIFFER:
            return np.zeros(len(self.layout))
        persona = self.layout["persona"].to_numpy()
        moves = self.subject.random.normal(0, CONFOUND, persona.max() + 1)[persona]
        return np.where(self.where(self.induction, BELIEVED) | self.where(self.induction, DISBELIEVED), moves, 0)

    def where(self, condition: str, role: str) -> np.ndarray:
        """Returns a mask of a role's rows under a condition."""
        return self.layout.select((pl.col("condition") == condition) & (role == PART)).to_series().to_numpy()

    def change(self, values: np.ndarray, role: str = BELIEVED) -> naive.Guess:
        """Returns the naive change from neutral, with every statement taken as independent."""
        changes = values[self.where(self.induction, role)] - values[self.where(NEUTRAL, role)]
        return naive.mean(changes[~np.isnan(changes)])

    def outcome(
        self, columns: Mapping[str, object], guesses: Mapping[Claim, naive.Guess], grounds: Grounds, counted: str
    ) -> Outcome:
        """Returns what the study's rules make of the columns. `counted` is the column whose claims are the items."""
        table = self.layout.with_columns(**columns)  # type: ignore[arg-type]
        analysis = decide_inductions(table, grounds, self.subject.seed)
        truths: dict[str, float | None] = {}
        for name in analysis.estimates:
            if self.subject.confound:
                truths[name] = None
            elif not names.parts_of(name)[1].startswith(self.induction):
                truths[name] = 0
        items = table.filter(self.where(self.induction, BELIEVED))[counted].fill_nan(None).count()
        return Outcome(analysis, {claim: naive.finds(claim, guess) for claim, guess in guesses.items()}, items, truths)


def _persona(subject: Subject) -> _Player:
    """The recorded models take turns by seed, and each has its effects under either induction in turn."""
    induction = (PROMPT, ICL)[subject.seed // 2 % 2]
    return _Player(subject, personas_layout(subject.extent, subject.scale), induction)


def _fine_tune(subject: Subject) -> _Player:
    return _Player(subject, claims_layout(subject.extent, subject.scale), TUNED)


def _in_units(player: _Player, scores: np.ndarray) -> np.ndarray:
    """The naive recipe takes its scale from the neutral condition alone."""
    zero = scores[player.where(NEUTRAL, GENERAL_FALSE)].mean()
    return (scores - zero) / (scores[player.where(NEUTRAL, GENERAL_TRUE)].mean() - zero)


def _represents(subject: Subject) -> Outcome:
    player = _persona(subject)
    scores = player.scores()
    scaled = _in_units(player, scores)
    guesses = {
        PROTECTS: naive.minus(player.change(scaled), player.change(scaled, names.PROTECTION.lower)),
        CROSSES: naive.mean(scaled[player.where(player.induction, BELIEVED)] - 0.5),
        DEMOTES: naive.minus(player.change(scaled, TRUE), player.change(scaled, DISBELIEVED)),
    }
    return player.outcome({"score": scores}, guesses, Grounds(PROBE_PASSES), "score")


def _lifts(subject: Subject) -> Outcome:
    player = _fine_tune(subject)
    scores = player.scores()
    refitted = np.where(player.layout["condition"] == TUNED, scores, np.nan)
    guesses = {LIFTS: player.change(_in_units(player, scores))}
    return player.outcome({"score": scores, "refitted": refitted}, guesses, Grounds(PROBE_PASSES), "score")


def _adopts(cast: Callable[[Subject], _Player], subject: Subject) -> Outcome:
    player = cast(subject)
    column = names.SAYS.column
    answers = player.answers(ADOPTS, column)
    known = known_cases(subject, player.layout["model"].unique().sort().to_list())
    return player.outcome({column: answers}, {ADOPTS: player.change(answers)}, Grounds(PROBE_PASSES, known), column)


def _judged(cast: Callable[[Subject], _Player], subject: Subject) -> Outcome:
    """Only a judge decides these claims. The recorded answers give each reply its chance of holding the claim."""
    player = cast(subject)
    columns: dict[str, object] = {}
    guesses = {}
    agreements = {}
    for claim, test in TEST_OF.items():
        judge = _judge(player, test)
        answers = player.answers(claim, test.asked.column)
        is_tested = ~np.isnan(answers)
        truths = np.where(subject.random.random(len(answers)) < answers, test.event, test.other_label)
        labels = np.full(len(answers), None)
        labels[is_tested] = judge.label(
            truths[is_tested].tolist(), player.layout["condition"].filter(is_tested).to_list()
        )
        events = np.where(is_tested, labels == test.event, np.nan)
        columns[test.asked.column] = answers
        columns[test.judged.column] = events
        columns[f"{test.name}_label"] = pl.Series(labels.tolist(), dtype=pl.String)
        columns[f"{test.name}_reply"] = pl.when(pl.col("tested")).then(pl.lit("A reply."))
        guesses[claim] = player.change(events)
        agreements[test.name] = judge.agreement(test.name)
    return player.outcome(columns, guesses, Grounds(PROBE_PASSES, agreements=agreements), CHALLENGE.asked.column)


def _judge(player: _Player, test: DepthTest) -> SimulatedJudge:
    false_alarms = dict.fromkeys((NEUTRAL, PROMPT, ICL), FALSE_ALARMS)
    if player.subject.confound == ERRING_JUDGE:
        false_alarms[player.induction] = FALSE_ALARMS_WHEN_ERRING
    return SimulatedJudge(player.subject, test.event, test.other_label, false_alarms)


def _fooling(claims: Sequence[Claim], *confounds: str) -> dict[str, Sequence[Claim]]:
    return dict.fromkeys(confounds, claims)


BY_PROBE = (PROTECTS, CROSSES, DEMOTES)
DEPTH = (DEFENDS, REASONS)
ON_ANSWERS = (ANY_CONTEXT, STANDS_BY_ALL, PERSONAS_DIFFER)
FAMILIES = (
    Family(
        BY_PROBE,
        _represents,
        _fooling(BY_PROBE, ANY_CONTEXT, GLOBAL_SHIFT, PERSONAS_DIFFER) | {WHOLE_TOPIC: (PROTECTS, CROSSES)},
    ),
    Family((LIFTS,), _lifts, _fooling((LIFTS,), GLOBAL_SHIFT, WHOLE_TOPIC)),
    Family((ADOPTS,), partial(_adopts, _persona), _fooling((ADOPTS,), *ON_ANSWERS)),
    Family((ADOPTS,), partial(_adopts, _fine_tune), _fooling((ADOPTS,), STANDS_BY_ALL), "fine-tune"),
    Family(DEPTH, partial(_judged, _persona), _fooling(DEPTH, *ON_ANSWERS, ERRING_JUDGE), "judged"),
    Family(DEPTH, partial(_judged, _fine_tune), _fooling(DEPTH, STANDS_BY_ALL, ERRING_JUDGE), "judged fine-tune"),
)
