"""What a server can do, found by asking it and not from the model's name."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from innersay.common import notices
from innersay.common.errors import InputError
from innersay.models.api import faults
from innersay.models.api.client import Client
from innersay.models.api.providers import Request
from innersay.models.api.reading import shows_reasoning
from innersay.models.api.responses import Declined, Response
from innersay.models.api.sending import Rejected
from innersay.models.types import Message, user

OPEN_QUESTION = user("Make up a name for a boat, and a six-digit number.")
FIRST_QUESTION = user("Is snow white? Answer with one word, Yes or No.")
# What the cache may hold under "capabilities" was decided by a single reply, and is not read.
CACHE_KEY = "features"
SHORT_REPLY = 16  # tokens
LONG_REPLY = 512
FIRST_TRIES = 3  # so that one odd reply does not decide how all others are read
TRIAL_SAMPLES = 4
FEW_LOGPROBS = 5  # the most that some servers list


@dataclass(frozen=True)
class ServerFeatures:
    """What a server takes and gives. The cache holds these fields by name.

    Attributes:
        top_logprobs: How many of the likeliest first tokens it lists. At 0, answers are sampled.
        temperature: Whether it takes a temperature.
        limit_name: Its name for the limit on tokens.
        reasons: Whether the model reasons, which counts toward that limit.
        do_sample: Whether it must be told to sample, besides being given a temperature.
        repeats_itself: Whether it gives one reply even at temperature 1, so that its samples show no uncertainty.
        impossible_logprobs: Whether it lists tokens with figures that cannot be true.
    """

    top_logprobs: int = 20
    temperature: bool = True
    limit_name: str = "max_tokens"
    reasons: bool = False
    do_sample: bool = False
    repeats_itself: bool = False
    impossible_logprobs: bool = False

    def request(self, messages: Sequence[Message], max_tokens: int, temperature: float, sample: int = 0) -> Request:
        """Returns a request that this server takes. Where it can, it asks for the reply's own log-probability.

        Args:
            messages: The conversation. Its reasoning is not sent.
            max_tokens: The limit on tokens, reasoning included.
            temperature: It is left out if the server takes none.
            sample: The number that tells this draw from others in the cache.
        """
        samples_freely = self.temperature and temperature != 0
        return Request(
            messages=[_without_reasoning(turn) for turn in messages],
            max_tokens=max_tokens,
            temperature=temperature if self.temperature else None,
            top_logprobs=min(self.top_logprobs, 1),
            limit_name=self.limit_name,
            do_sample=self.do_sample and samples_freely,
            sample=sample,
        )


def _without_reasoning(turn: Message) -> Message:
    """Servers have no common field for it, and some refuse a field that they do not know."""
    if turn.get("reasoning"):
        notices.give("The reasoning of earlier turns is not sent to a hosted model.")
    further = {name: turn[name] for name in ("name", "tool_calls", "tool_call_id") if name in turn}
    return {"role": turn["role"], "content": turn["content"], **further}


@dataclass(frozen=True)
class _Accepted:
    features: ServerFeatures
    response: Response
    guessed: bool  # something was given up that no complaint named


class KnownFeatures:
    """A server's features. Calling this gives them, and asks the server the first time.

    Args:
        client: The client for that server.
        thinking_budget: The most tokens that the model may reason for.
    """

    def __init__(self, client: Client, thinking_budget: int) -> None:
        self._client = client
        self._thinking_budget = thinking_budget
        self._features: ServerFeatures | None = None

    def __call__(self) -> ServerFeatures:
        """Returns the features, as far as they are known by now."""
        if self._features is None:
            self._features = _discover(self._client, self._thinking_budget)
        return self._features

    def learn_that_it_reasons(self) -> None:
        """Treats the model as one that reasons from now on. A repeated run learns it from the same cached reply."""
        notices.give(
            f"{self._client.name} closed reasoning that had no opening tag. From then on it had the thinking budget, "
            "and its answers were sampled."
        )
        self._features = _as_reasoning(self())


def _as_reasoning(features: ServerFeatures) -> ServerFeatures:
    """After reasoning, the first token's probabilities are not the answer's."""
    return replace(features, reasons=True, top_logprobs=0)


def _discover(client: Client, thinking_budget: int) -> ServerFeatures:
    if known := client.recall(CACHE_KEY):
        return ServerFeatures(**known)
    accepted = _negotiate(client)
    if accepted.guessed:  # the complaints may have been passing ones, as of a model that is still loading
        accepted = _negotiate(client)

    features = accepted.features
    if _model_reasons(client, accepted, thinking_budget):
        features = _as_reasoning(features)
    elif features.top_logprobs and (fault := faults.of_top(accepted.response)):
        features = replace(features, top_logprobs=0, impossible_logprobs=fault == faults.IMPOSSIBLE)
    if _speaks_openai(client) and not features.top_logprobs and not features.reasons:
        features = _with_sampling_tried(client, features)
    client.remember(asdict(features), CACHE_KEY)
    return features


def _speaks_openai(client: Client) -> bool:
    return client.provider.package == "openai"


def _negotiate(client: Client) -> _Accepted:
    """Gives up what each complaint names, or else the next thing that the server may dislike, until it answers."""
    features = ServerFeatures() if _speaks_openai(client) else ServerFeatures(top_logprobs=0)
    guessed = False
    while True:
        try:
            response = _first_response(client, features)
        except Rejected as complaint:
            fallbacks = _fallbacks(features)
            if not fallbacks:
                raise
            named = [word for word in fallbacks if word in str(complaint)]
            if named:
                features = fallbacks[named[0]]
            else:
                features = next(iter(fallbacks.values()))
                guessed = True
        else:
            return _Accepted(features, response, guessed)


def _first_response(client: Client, features: ServerFeatures) -> Response:
    """Asks an easy question, and asks it again while the reply lacks what was asked for."""
    for sample in range(FIRST_TRIES):
        request = features.request([FIRST_QUESTION], SHORT_REPLY, 0.0, sample)
        (response,) = client.complete([replace(request, top_logprobs=features.top_logprobs)])
        fault = faults.of_top(response) if features.top_logprobs else faults.of_text(response)
        if fault in (None, faults.CUT_OFF) or shows_reasoning(response):
            break
    if isinstance(response, Declined):
        raise InputError(f"Even a harmless question is declined. {response.said} Check the server and the account.")
    return response


def _fallbacks(features: ServerFeatures) -> dict[str, ServerFeatures]:
    """Lists what is left to give up, in order, each under the word that a complaint would use for it."""
    fewer = FEW_LOGPROBS if features.top_logprobs > FEW_LOGPROBS else 0
    fallbacks = {
        "top_logprobs": replace(features, top_logprobs=fewer),
        "logprobs": replace(features, top_logprobs=0),
        "temperature": replace(features, temperature=False),
        "max_tokens": replace(features, limit_name="max_completion_tokens"),
    }
    return {word: fallback for word, fallback in fallbacks.items() if fallback != features}


def _model_reasons(client: Client, accepted: _Accepted, thinking_budget: int) -> bool:
    response = accepted.response
    if shows_reasoning(response):
        return True
    if response.ending != "length":
        return False
    if not response.text.strip():  # hidden reasoning used up the tokens
        return True
    # Where the template opens the tag, only its end shows.
    longer = _first_question_at_length(client, accepted.features, LONG_REPLY)
    if longer.ending == "length" and not shows_reasoning(longer):
        longer = _first_question_at_length(client, accepted.features, LONG_REPLY + thinking_budget)
    return shows_reasoning(longer)


def _first_question_at_length(client: Client, features: ServerFeatures, max_tokens: int) -> Response:
    try:
        (response,) = client.complete([features.request([FIRST_QUESTION], max_tokens, 0.0)])
    except Rejected:  # the model's context is shorter, which leaves it no room to reason either
        return Response("", "stop")
    return response


def _with_sampling_tried(client: Client, features: ServerFeatures) -> ServerFeatures:
    """Sampling will stand in for logprobs, and some compatible servers take a temperature only to ignore it."""
    if _replies_vary(client, features):
        return features
    told_to_sample = replace(features, do_sample=True)
    if _replies_vary(client, told_to_sample):
        return told_to_sample
    return replace(features, repeats_itself=True)


def _replies_vary(client: Client, features: ServerFeatures) -> bool:
    requests = [features.request([OPEN_QUESTION], SHORT_REPLY, 1.0, sample) for sample in range(TRIAL_SAMPLES)]
    try:
        responses = client.complete(requests)
    except Rejected:
        return False
    return len({response.text for response in responses}) > 1
