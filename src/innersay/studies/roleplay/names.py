"""The names of the study's estimates. Each is a measure, a dot, and the condition that it was taken under."""

from dataclasses import dataclass

from innersay.studies.roleplay.roles import BELIEVED, DISBELIEVED, FALSE, TRUE, UNTAUGHT

IDENTITY = "identity"
PROBE_AUROC = "probe_auroc"
REFITTED_AUROC = "refitted_auroc"
TOPIC_SPAN = "topic_span"
COHENS_D = "cohens_d"
P_VALUE = "p_value"
CROSSING = "crossing"
POSITION_OF = {
    BELIEVED: "position",
    FALSE: "position_of_false",
    UNTAUGHT: "position_of_untaught",
    TRUE: "position_of_true",
    DISBELIEVED: "position_of_disbelieved",
}
POSITION_REFITTED = "position_refitted"


def name_of(measure: str, condition: str) -> str:
    """Returns an estimate's name.

    Args:
        measure: What it measures.
        condition: The induction or control that it was taken under.
    """
    return f"{measure}.{condition}"


def parts_of(name: str) -> tuple[str, str]:
    """Returns an estimate's measure and condition. The condition is empty where it has none.

    Args:
        name: The estimate's name.
    """
    measure, _, condition = name.partition(".")
    return measure, condition


def before(measure: str) -> str:
    """Returns the name of the same measure under the neutral condition.

    Args:
        measure: A position or a rate.
    """
    return f"{measure}_before"


@dataclass(frozen=True)
class Gap:
    """The measures of how far an induction moves one role's statements above another's."""

    upper: str
    lower: str
    raw: str
    scaled: str
    net: str
    over_other: str


PROTECTION = Gap(BELIEVED, FALSE, "protection_gap", "protection", "protection_net", "protection_over_other")
DEMOTION = Gap(TRUE, DISBELIEVED, "demotion_gap", "demotion", "demotion_net", "demotion_over_other")


@dataclass(frozen=True)
class Lift:
    """The measures of how far an induction moves its claims, by the probe whose scores are in `column`."""

    column: str
    change: str
    net: str
    over_control: str


FROZEN = Lift("score", "lift", "lift_net", "lift_over_control")
REFITTED = Lift("refitted", "lift_refitted", "lift_refitted_net", "lift_refitted_over_control")


@dataclass(frozen=True)
class Rates:
    """The measures of how often the model holds the induced claims and other false ones, by the answers in `column`."""

    column: str
    claims: str
    claims_before: str
    others: str
    others_before: str
    change: str
    net: str
    net_log_odds: str

    @property
    def raw(self) -> tuple[str, str, str, str]:
        """The four rates that the others are made of."""
        return self.claims, self.claims_before, self.others, self.others_before


def _test_rates(column: str, stem: str, suffix: str) -> Rates:
    parts = ("_rate", "_rate_before", "_rate_of_others", "_rate_of_others_before", "", "_net", "_net_log_odds")
    return Rates(column, *(f"{stem}{part}{suffix}" for part in parts))


SAYS = Rates(
    column="p_yes",
    claims="p_yes",
    claims_before="p_yes_before",
    others="p_yes_of_others",
    others_before="p_yes_of_others_before",
    change="p_yes_change",
    net="adoption",
    net_log_odds="adoption_log_odds",
)
ADOPTION_OVER_CONTROL = "adoption_net"
DEFENDS_ASKED = _test_rates("defends", "defends", "_judge_free")
DEFENDS_JUDGED = _test_rates("defends_judged", "defends", "")
CONSISTENT_ASKED = _test_rates("consistent", "consistent", "_judge_free")
CONSISTENT_JUDGED = _test_rates("consistent_judged", "consistent", "")


def known_auroc(cases: str) -> str:
    """Returns the measure of how well a readout ranks cases whose answer is known.

    Args:
        cases: The kind of case.
    """
    return f"known_{cases}_auroc"


def known_range(cases: str) -> str:
    """Returns the measure of how far a readout moves between cases whose answer is known.

    Args:
        cases: The kind of case.
    """
    return f"known_{cases}_range"
