"""What can be amiss with a hosted model's answer, in the words that a report counts it by."""

from collections import Counter

from innersay.models.api import logprobs
from innersay.models.api.responses import Response

# The answer is missing.
REFUSED = "refused"
CUT_OFF = "cut off before any answer"
EMPTY = "empty"
NO_LOGPROBS = "without logprobs"
IMPOSSIBLE = "with impossible logprobs"
NULL_TOKEN = "with a null token"
UNLISTED = "with too few of the options listed"
MISSING = (REFUSED, CUT_OFF, EMPTY, NO_LOGPROBS, IMPOSSIBLE, NULL_TOKEN, UNLISTED)

# The answer is there, and a reader should know how it came about.
MENDED = "kept with a broken character replaced"
LOGPROB_DROPPED = "kept without their impossible logprobs"
AFTER_LEAD_IN = 'read after words such as "The answer is"'
REASONED = "sampled because the model reasoned first"
DISBELIEVED = "sampled because the server's logprobs are impossible"
UNVARIED = "sampled from a server that seems to ignore the temperature"

# The counts in `usage` that a report must mention.
REPORTED = (*MISSING, MENDED, LOGPROB_DROPPED, AFTER_LEAD_IN, REASONED, DISBELIEVED, UNVARIED)


def in_words(usage: Counter[str]) -> str:
    """Returns a model's faults as a report lists them, such as "2 refused, 1 empty", or "" without any.

    Args:
        usage: The model's counts.
    """
    return ", ".join(f"{usage[fault]} {fault}" for fault in REPORTED if usage[fault])


def of_text(response: Response) -> str | None:
    """Returns why a response has no text to read, or None if it has.

    Args:
        response: With its reasoning apart.
    """
    if response.ending == "refusal":
        return REFUSED
    if response.text:
        return None
    return CUT_OFF if response.ending == "length" else EMPTY


def of_top(response: Response) -> str | None:
    """Returns why a response's likeliest tokens cannot be read, or None if they can.

    Args:
        response: One for which they were asked.
    """
    if response.ending == "refusal" or not response.top:
        return of_text(response) or NO_LOGPROBS
    if logprobs.are_impossible(response.top):
        return IMPOSSIBLE
    if logprobs.has_likely_null_token(response.top):
        return NULL_TOKEN
    return None
