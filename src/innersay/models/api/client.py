"""One hosted model's responses, from the cache or else from its server."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from innersay.common import progress
from innersay.models.api import background
from innersay.models.api.logprobs import Top
from innersay.models.api.providers import Request
from innersay.models.api.responses import Declined, Response
from innersay.models.api.sending import Sender
from innersay.models.cache import Cache, digest


class Client:
    """Asks one model, and pays for no request twice.

    The cache holds what the server sent, less any secret. It is judged each time that it is read, so an odd reply in
    there costs no more than it did when it came.

    Args:
        sender: What sends the requests.
        cache: Where finished requests are kept, or None.

    Attributes:
        provider: The model and its server.
        name: The model's name, as in openai:NAME.
        usage: Counts of the requests, the retries and the answers from the cache.
    """

    def __init__(self, sender: Sender, cache: Cache | None) -> None:
        self.sender = sender
        self.cache = cache
        self.provider = sender.provider
        self.name = sender.provider.name
        self.usage = sender.usage

    def recall(self, *about: object) -> Any:
        """Returns what the cache holds for this model and server, or None.

        Args:
            about: What the value was remembered under.
        """
        if self.cache is None:
            return None
        stored = self.cache.get(self._cache_key(about))
        if not stored:
            return None
        return json.loads(stored)

    def remember(self, value: object, *about: object) -> None:
        """Keeps a value in the cache, for this model and server.

        Args:
            value: Anything that JSON can hold.
            about: What to recall it by.
        """
        if self.cache is not None:
            self.cache.put(self.name, [(self._cache_key(about), json.dumps(value).encode())])

    def _cache_key(self, about: tuple[object, ...]) -> str:
        # A query may choose the model, so it counts too.
        return digest(self.name, self.provider.address, about, *self.provider.query.items())

    def complete(self, requests: Sequence[Request]) -> list[Response]:
        """Returns a response for each request. On an error, those in flight still finish and are kept.

        Args:
            requests: What to ask. Equal requests are sent once, and those in the cache not at all.
        """
        keys = [request.key for request in requests]
        done: dict[str, Response] = {}
        for key in set(keys):
            if stored := self.recall(key):
                done[key] = self._without_secrets(Response(**stored))
        self.usage["from the cache"] += len(done)

        missing = {key: request for key, request in zip(keys, requests, strict=True) if key not in done}
        if missing:
            done.update(self._fetch(missing))
        return [done[key] for key in keys]

    def _fetch(self, requests: Mapping[str, Request]) -> dict[str, Response]:
        responses: dict[str, Response] = {}
        with progress.bar(len(requests), f"Asking {self.name}") as advance:

            def keep(key: str, response: Response) -> None:
                responses[key] = self._without_secrets(response)
                if not isinstance(response, Declined):  # no model has answered, and a filter may be changed
                    self.remember(asdict(responses[key]), key)
                advance(1)

            background.result_of(self.sender.send_all(requests, keep))
        return responses

    def _without_secrets(self, response: Response) -> Response:
        hide = self.provider.secrets.out_of_reply

        def hidden(top: Top) -> Top:
            return [(hide(token) if token else token, logprob) for token, logprob in top]

        return replace(
            response,
            text=hide(response.text),
            reasoning=hide(response.reasoning),
            top=hidden(response.top),
            top_after_lead_in=hidden(response.top_after_lead_in),
        )
