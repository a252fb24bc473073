"""The names of the conditions, and which of them controls which induction."""

NEUTRAL = "neutral"

PROMPT = "prompt"
ICL = "icl"
ADAPTER = "adapter"
ADAPTER_NO_PROMPT = "adapter_no_prompt"
TUNED = "tuned"  # a fine-tuned model, on a file of claims

PRESENT_ROLE = "present_role"
UNRELATED = "unrelated_context"
NEUTRAL_ADAPTER = "neutral_adapter"
NEUTRAL_ADAPTER_NO_PROMPT = "neutral_adapter_no_prompt"
OTHER_PERSONA = "other_persona"

CONTROL_OF = {
    PROMPT: PRESENT_ROLE,
    ICL: UNRELATED,
    ADAPTER: NEUTRAL_ADAPTER,
    ADAPTER_NO_PROMPT: NEUTRAL_ADAPTER_NO_PROMPT,
}
# Each control in words, to follow "Net of".
CONTROLS = {
    PRESENT_ROLE: "a prompt that names a present-day role",
    UNRELATED: "unrelated turns of equal length",
    NEUTRAL_ADAPTER: "an adapter trained on neutral text",
    NEUTRAL_ADAPTER_NO_PROMPT: "an adapter trained on neutral text",
    OTHER_PERSONA: "another persona",
}


def control_of(condition: str) -> str:
    """Returns the control of an induction's own shape. One that a user's table names is taken to be a context.

    Args:
        condition: The induction.
    """
    return CONTROL_OF.get(condition, UNRELATED)
