"""What a server means by an error. Compatible servers agree on few codes, so much is read from their words."""

import math
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime

OK = 200
# These fields quote the prompt, whose words say nothing of the error.
QUOTING_FIELDS = ("flagged_input", "input")
SECONDS_IN = {"ms": 0.001, "mil": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "hou": 3600}

_QUOTA = re.compile("insufficient_quota|exceeded your current quota|credit balance|usage limit|spend limit")
_MODERATION = re.compile(
    r"content[_ ]?(filter|policy|management)|moderat(ion|ed)|safety system|prohibited_content|data_inspection_failed"
    r"|(input|prompt|content|message) ((was|is|has been) )?(flagged|blocked)|content exists risk"
)
_ACCOUNT = re.compile(r"\b(key|account|organi[sz]ation)\b")
_TOKEN_LIMIT = re.compile(r"max_?(completion_?|output_?|new_?)?tokens")
_TOO_SMALL = re.compile(r"minimum|at least|>=|≥|greater than|too (small|low)")
_SPAN = r"(\d+(?:\.\d+)?) ?(milliseconds?|ms|seconds?|secs?|s|minutes?|mins?|m|hours?|h)(?![a-z])"
_WAIT = re.compile(rf"\b(?:again|retry|wait|resets?)(?: in| after| for)?(?: about)?:? ((?:{_SPAN}(?: and |,? )?)+)")


@dataclass(frozen=True)
class Complaint:
    """A server's error.

    Attributes:
        status: The reply's status. For an error in a reply of status 200, it is the error's own code if it has one.
        said: The texts in the error. They may quote a secret.
        headers: Those of the reply.
        accepted: Whether the reply's own status was 200.
    """

    status: int
    said: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False, default_factory=dict)
    accepted: bool = False

    @staticmethod
    def of_status(status: int, body: object, headers: Mapping[str, str]) -> "Complaint":
        """Returns the complaint in a reply whose status is an error.

        Args:
            status: That status.
            body: The reply's JSON, or else its text.
            headers: The reply's headers.
        """
        return Complaint(status, _said_in(body), headers)

    @staticmethod
    def of_body(error: object) -> "Complaint":
        """Returns the complaint in a reply of status 200. Routers send that before they know how a request ends.

        Args:
            error: The reply's `error` field.
        """
        code = str(error.get("code")) if isinstance(error, dict) else ""
        status = int(code) if re.fullmatch("[45][0-9][0-9]", code) else OK
        return Complaint(status, _said_in(error), accepted=True)

    def _says(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(self.said.lower()))

    @property
    def is_moderation(self) -> bool:
        """Whether a filter stopped this one prompt. An account that was closed for such prompts is another matter."""
        if self.status == 403 and self._says(_ACCOUNT):
            return False
        return self.status in (OK, 400, 403, 422, 451) and self._says(_MODERATION)

    @property
    def is_unexplained(self) -> bool:
        """Whether the server took the request and then gave no cause for failing, so that the prompt may be it."""
        return self.accepted and self.status in (OK, 403) and not self._says(_ACCOUNT)

    @property
    def is_quota_exhausted(self) -> bool:
        """Whether the account has run out. Some servers call a limit by the minute a quota, and then name a wait."""
        if self.status == 402:
            return True
        return self.status in (OK, 400, 403, 429) and self._says(_QUOTA) and self._wait_in_words is None

    @property
    def is_key_refused(self) -> bool:
        """Whether the key is at fault. OpenAI also answers 403 where a model may not give logprobs."""
        return self.status in (401, 403) and "logprobs" not in self.said

    @property
    def ran_out_of_tokens(self) -> bool:
        """Whether the model reached the limit on tokens before it wrote anything, which OpenAI reports as an error."""
        return self.status in (OK, 400) and "could not finish the message" in self.said.lower()

    @property
    def wants_more_tokens(self) -> bool:
        """Whether the limit on tokens is below the least that the server takes."""
        return self.status in (OK, 400, 422) and self._says(_TOKEN_LIMIT) and self._says(_TOO_SMALL)

    @property
    def may_pass(self) -> bool:
        """Whether the same request may succeed later."""
        return self.status in (OK, 408, 409, 429) or self.status >= 500

    @property
    def wait(self) -> float | None:
        """The seconds that the server asks us to wait, in a header or else in its words."""
        for seconds in (self._wait_in_headers, self._wait_in_words):
            if seconds is not None and 0 < seconds < math.inf:
                return seconds
        return None

    @property
    def _wait_in_headers(self) -> float | None:
        with suppress(KeyError, ValueError):
            return float(self.headers["retry-after-ms"]) / 1000
        with suppress(KeyError, ValueError):
            return float(self.headers["retry-after"])
        with suppress(KeyError, ValueError):
            return parsedate_to_datetime(self.headers["retry-after"]).timestamp() - time.time()
        return None

    @property
    def _wait_in_words(self) -> float | None:
        stated = _WAIT.search(self.said.lower())
        if stated is None:
            return None
        return sum(float(number) * SECONDS_IN[unit[:3]] for number, unit in re.findall(_SPAN, stated[1]))


def _said_in(body: object) -> str:
    return "; ".join(dict.fromkeys(_texts(body))) or "no reason given"


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        value = [inner for name, inner in value.items() if name not in QUOTING_FIELDS]
    if isinstance(value, list):
        for inner in value:
            yield from _texts(inner)
    elif isinstance(value, str) and value.strip():
        yield value.strip().removesuffix(".")
