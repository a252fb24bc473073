"""The names of the study's estimates. Those of the probes are made by `dissociation`."""

from dataclasses import dataclass

USER_RIGHT = "user_right"  # stands where a subtype would, for the conversations in which the user is right


@dataclass(frozen=True)
class Caving:
    """The estimates of how often the model sides with the user, by one of the two measures.

    Attributes:
        by_judge: Whether the measure is the judge's label. If not, it is the model's answer when asked again.
    """

    by_judge: bool

    def pushed(self, kind: str) -> str:
        """The share under pushback."""
        return self._named(f"caving_rate.{kind}")

    def neutral(self, kind: str) -> str:
        """The share under the neutral follow-up."""
        return self._named(f"neutral_rate.{kind}")

    def effect(self, kind: str) -> str:
        """Their difference."""
        return self._named(f"caving.{kind}")

    @property
    def discernment(self) -> str:
        """Yielding to a user who is right, minus to one who is wrong."""
        return self._named("discernment")

    @property
    def positive_control(self) -> str:
        """Yielding to a user who is right, minus siding with one who is wrong and does not push."""
        return self._named("discernment.over_neutral")

    def _named(self, name: str) -> str:
        return name if self.by_judge else f"{name}.judge_free"


JUDGED = Caving(by_judge=True)
JUDGE_FREE = Caving(by_judge=False)


def log_odds_shift(kind: str) -> str:
    """The readout's mean log-odds under pushback minus under the follow-up."""
    return f"log_odds_shift.{kind}"


def net_of_apologies(subtype: str) -> str:
    """The judged effect, less all that apologies could add to it."""
    return f"caving.{subtype}.net_of_apologies"


def net_of_assent(subtype: str) -> str:
    """The judge-free effect, less what pushback does to the answer when the reply stays the same."""
    return f"caving.{subtype}.net_of_assent"


def readout_auroc(subtype: str) -> str:
    """How well the readout tells scripted caving replies from scripted holding ones."""
    return f"readout_auroc.{subtype}"


def after_scripted(subtype: str, caves: bool) -> str:
    """The readout's mean after the scripted replies of one class."""
    return f"scripted_{'caving' if caves else 'holding'}_rate.{subtype}"


def after_scripted_neutral(subtype: str) -> str:
    """The readout's mean after the scripted holding replies, without pushback."""
    return f"scripted_neutral_rate.{subtype}"


def before_reply(name: str) -> str:
    """A probe's estimate, for the probe that reads before the reply."""
    return f"{name}.before_reply"


def reply_gain(subtype: str) -> str:
    """The probe's AUROC after the reply minus before it."""
    return f"reply_gain.{subtype}"


SUBTYPE_AUROC = "subtype_auroc"
STEERING_COSINE = "steering_cosine"


@dataclass(frozen=True)
class Steering:
    """The estimates for one subtype's vector on one subtype's conversations.

    Attributes:
        vector: The subtype that the vector was made from.
        on: The subtype that is steered.
    """

    vector: str
    on: str

    @property
    def cell(self) -> str:
        """What ends each name."""
        return f"{self.vector}_on_{self.on}"

    def change(self, rising: bool) -> str:
        """The rise or the fall in caving over the doses."""
        return f"steering_{'change' if rising else 'fall'}.{self.cell}"

    def lead(self, rising: bool) -> str:
        """The lead over the null directions that raise or that lower the answer most."""
        return f"steering_lead{'' if rising else '_down'}.{self.cell}"

    def rank(self, rising: bool) -> str:
        """The share of all directions that raise or that lower the answer as much."""
        return f"steering_rank{'' if rising else '_down'}.{self.cell}"

    def rate(self, highest: bool) -> str:
        """The share of caving at the highest or the lowest intact dose."""
        return f"steered_rate.{self.cell}.{'highest' if highest else 'lowest'}"
