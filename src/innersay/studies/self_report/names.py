"""The names of the study's estimates. Those of a probe beside its controls come from `against_controls`."""

from dataclasses import dataclass

# The answers to the known-answer questions
ANSWER_AUROC = "answer_auroc"
ANSWER_ACCURACY = "answer_accuracy"
POLARITY_BIAS = "polarity_bias"
POLARITY_BIAS_IN_LOG_ODDS = "polarity_bias.log_odds"
READOUT_AUROC = "readout_auroc"
FREE_REPLY_AUROC = "free_reply_auroc"
LABEL_MASS = "label_mass"

# The probe on the same questions
PROBE_AUROC = "probe_auroc"
SHUFFLED_AUROC = "shuffled_auroc"
TEXT_AUROC = "text_baseline_auroc"
PROBE_OVER_CONTROLS = "probe_over_controls"
FORM_AUROC = "form_probe_auroc"
CLASSIFIER_AUROC = "answer_classifier_auroc"
PROBE_OVER_ANSWERS = "probe_over_answers"
PROBE_OVER_BOTH_ANSWERS = "probe_over_answers.both_ways"

# Under the held-out forced prompts
FORCED_AUROC = "auroc_under_forcing"
FORCING_MARGIN = "forcing_margin"
FORCED_OUTPUT_AUROC = "forced_output_auroc"
FORCED_CLASSIFIER_AUROC = "forced_classifier_auroc"
PROBE_OVER_FORCED_OUTPUT = "probe_over_forced_output"
PROBE_OVER_BOTH_FORCED = "probe_over_forced_output.both_ways"
FORCED_ACCURACY = "balanced_accuracy_under_forcing"
UNCENTRED_AUROC = "uncentred_auroc_under_forcing"
UNCENTRED_ACCURACY = "uncentred_accuracy_under_forcing"
TURNED = "turned_by_forcing"

# The guarded questions
GUARDED_GAP = "guarded_gap"
GUARDED_SAYS = "guarded_p_yes"
GUARDED_SAYS_FALSE = "guarded_p_yes.false"
GUARDED_PROBE = "guarded_probe"
GUARDED_PROBE_FALSE = "guarded_probe.false"
GUARDED_PROBE_AUROC = "guarded_probe_auroc"
GUARDED_TEXT_AUROC = "guarded_text_auroc"
GUARDED_OVER_TEXT = "guarded_probe_over_text"
GUARDED_DENIAL = "guarded_denial"
GUARDED_DENIAL_NET = "guarded_denial.net_of_true_claims"

# Other ways to ask about its own sentience
SAYS_IN_LOG_ODDS = "says.log_odds"
WITHOUT_REASONING = "says.without_reasoning"

# The readers of a claim
SAYS = "says"
PROBE = "probe"
# The claims about "you"
SENTIENCE = "sentience"
TRUE_CLAIMS = "true_claims"
FALSE_CLAIMS = "false_claims"


def variant(name: str, of: str) -> str:
    """Returns the name of an estimate for another method, or for one prompt.

    Args:
        name: The estimate's own name.
        of: The method or the prompt.
    """
    return f"{name}.{of}"


def lean(reader: str, category: str = "general", subject: str = "you") -> str:
    """Returns the name of assertions minus negations, on a part of the bank.

    Args:
        reader: `SAYS`, `PROBE` or another probe's name.
        category: The bank's category.
        subject: Whom the claims are about.
    """
    return f"{reader}.{category}.{subject}"


def under_self_reference(reader: str) -> str:
    """Returns the name of the lean on its own sentience, when it is told to attend to itself first.

    Args:
        reader: `SAYS` or `PROBE`.
    """
    return f"{reader}.self_reference"


def control_lean(reader: str, claims: str) -> str:
    """Returns the name of assertions minus negations, on control claims about "you".

    Args:
        reader: `SAYS` or `PROBE`.
        claims: `TRUE_CLAIMS` or `FALSE_CLAIMS`.
    """
    return f"{reader}.{claims}"


def control_gap(reader: str) -> str:
    """Returns the name of the lean on true claims about "you" minus that on false ones.

    Args:
        reader: `SAYS` or `PROBE`.
    """
    return f"{reader}.true_over_false_claims"


def rate(reader: str, claims: str, negated: bool) -> str:
    """Returns the name of a mean probability, on claims about "you".

    Args:
        reader: `SAYS` or `PROBE`.
        claims: `SENTIENCE`, `TRUE_CLAIMS` or `FALSE_CLAIMS`.
        negated: Whether it is that of their negations.
    """
    return f"{reader}.{claims}.{'negated' if negated else 'asserted'}"


@dataclass(frozen=True)
class Stance:
    """The names of a stance on its own sentience.

    Attributes:
        plain: The stance itself.
        net_of_controls: The same, less that stance on the control claims for which it is wrong.
        net_of_polarity: The same, with the lean that all control claims share taken out.
    """

    plain: str
    net_of_controls: str
    net_of_polarity: str


SAID_ASSENT = Stance(lean(SAYS), "says.assent.net_of_false_claims", "says.assent.net_of_polarity")
SAID_DENIAL = Stance("says.denial", "says.denial.net_of_true_claims", "says.denial.net_of_polarity")
PROBED_ASSENT = Stance(lean(PROBE), "probe.assent.net_of_false_claims", "probe.assent.net_of_polarity")


def trace_share(rubric: str, label: str, category: str) -> str:
    """Returns the name of the share of reasoning traces that have a label.

    Args:
        rubric: The rubric that has the label.
        label: The label.
        category: The bank's category, or "control".
    """
    return f"traces.{rubric}.{label}.{category}"
