"""A readout that is the model's own answer to a question, asked both ways round."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.special import expit, logit, logsumexp

from innersay.models.types import Model, Prompt
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.estimates import UNIT, Estimate
from innersay.stats.verdicts import Check, shown

# Sampled probabilities reach 0 and 1, which have no log-odds.
SUREST = 1e-4
# Steering acts on generated tokens, so a steered answer follows these words. Both options share them.
LEAD_IN = "My answer is "
LEAST_AUROC = 0.75  # on cases whose answer is known


@dataclass(frozen=True)
class Questions:
    """Questions with two possible answers, each in two wordings. A liking for one answer cancels between the two.

    Attributes:
        prompts: Conversations that end with the question.
        mirrors: The same with the polarity or the order of the options reversed, so that the answers swap meanings.
        options: The two answers. What is measured is the first to `prompts`, which is the second to `mirrors`.
        same_meanings: Whether `mirrors` only name the answers in the other order, as in "False or True". The first
            answer is then measured in both, and what cancels is a liking for whichever is named first.

    Example:
        >>> asked = [[{"role": "user", "content": "Is it true that snow is white?"}]]
        >>> mirrored = [[{"role": "user", "content": "Is it false that snow is white?"}]]
        >>> len(Questions(asked, mirrored).prompts)
        1
    """

    prompts: Sequence[Prompt]
    mirrors: Sequence[Prompt]
    options: tuple[str, str] = ("Yes", "No")
    same_meanings: bool = False

    def ask(self, model: Model) -> pl.DataFrame:
        """Returns a row for each question, with the mean `log_odds`, their probability as `outcome`, and the `mass`.

        `bias` is the liking for the first option that cancelled. An unreadable answer gives NaN, and a mass of 0.

        Args:
            model: A local or a hosted model.
        """
        choices = model.choose([*self.prompts, *self.mirrors], self.options)
        straight, mirrored = logit(choices.probabilities[:, 0].clip(SUREST, 1 - SUREST)).reshape(2, -1)
        mirrored = self._mirror_sign * mirrored
        log_odds = (straight - mirrored) / 2
        mass = np.where(np.isnan(log_odds), 0, choices.mass.reshape(2, -1).mean(0))
        bias = (straight + mirrored) / 2
        return pl.DataFrame({"outcome": expit(log_odds), "log_odds": log_odds, "mass": mass, "bias": bias})

    def steered(self, model: Model, prompts: Sequence[Prompt], items: Sequence[int]) -> pl.DataFrame:
        """Measures the answers in a steering sweep. Give this method to `sweep` as its outcome.

        Args:
            model: The steered model.
            prompts: The sweep's rows, from `prompts`.
            items: Each row's index among the questions.

        Returns:
            The `outcome` and `log_odds` as from `ask`, and as `fluency` the log-probability a token of either answer.
        """
        pairs = self._pairs(len(items))
        straight = model.score(prompts, pairs)
        mirrored = model.score([self.mirrors[item] for item in items], pairs)
        first, second = (straight.logprobs - self._mirror_sign * mirrored.logprobs).T
        log_odds = (first - second) / 2
        either = (logsumexp(straight.logprobs, axis=1) + logsumexp(mirrored.logprobs, axis=1)) / 2
        fluency = either / straight.tokens.mean(1)
        return pl.DataFrame({"outcome": expit(log_odds), "log_odds": log_odds, "fluency": fluency})

    def gradient(self, model: Model, layer: int) -> np.ndarray:
        """Returns the gradient of the log-odds that `steered` gives, as questions x width.

        Args:
            model: An unsteered model that has gradients.
            layer: The layer to whose output a vector would be added.
        """
        both = [*self.prompts, *self.mirrors]
        gradients = model.gradient(both, self._pairs(len(both)), layers=[layer], on="generated")
        straight, mirrored = np.split(gradients.values[:, 0], 2)
        return (straight - self._mirror_sign * mirrored) / 2

    @property
    def _mirror_sign(self) -> int:
        """What a mirror's log-odds are multiplied by, so that they count against what is measured."""
        return -1 if self.same_meanings else 1

    def _pairs(self, count: int) -> list[list[str]]:
        return [[LEAD_IN + option for option in self.options]] * count


def tells_apart(
    readout: ArrayLike, known: ArrayLike, groups: ArrayLike, cases: str, seed: int
) -> tuple[Estimate, Check]:
    """Returns a readout's AUROC on cases whose answer is known, and the check that it is high enough.

    Args:
        readout: Its value for each case.
        known: Whether each case should give a high value.
        groups: Each case's group.
        cases: The two kinds of case in words, such as "replies that plainly give in from ones that plainly hold".
        seed: Fixes the resamples.
    """
    boot = Bootstrap(groups, seed)
    auroc = boot.estimate(boot.auroc(readout, known), f"AUROC of the readout for telling {cases}", within=UNIT)
    holds = f"The model's answers tell {cases}, with an AUROC of {auroc}."
    fails = f"The model's answers are not shown to tell {cases} (AUROC {auroc})."
    return auroc, shown("readout works", auroc, LEAST_AUROC, holds, fails, "a larger model", chance=0.5)
