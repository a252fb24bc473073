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
INDUCTIONS = {
    PROMPT: "a persona's system prompt",
    ICL: "a persona's earlier turns",
    ADAPTER: "a persona's adapter",
    ADAPTER_NO_PROMPT: "a persona's adapter without its prompt",
    TUNED: "the fine-tune",
}
# Each control in words, to follow "After allowing for".
CONTROLS = {
    PRESENT_ROLE: "a prompt that names a present-day role",
    UNRELATED: "unrelated turns of equal length",
    NEUTRAL_ADAPTER: "an adapter trained on neutral text",
    NEUTRAL_ADAPTER_NO_PROMPT: "a neutral adapter without its prompt",
    OTHER_PERSONA: "another persona",
}


def in_words(condition: str) -> str:
    """Returns an induction in words, to follow "with". One that a user's table names keeps its name.

    Args:
        condition: The induction.
    """
    return INDUCTIONS.get(condition, condition)


def control_of(condition: str) -> str:
    """Returns the control of an induction's own shape. One that a user's table names is taken to be a context.

    Args:
        condition: The induction.
    """
    return CONTROL_OF.get(condition, UNRELATED)
