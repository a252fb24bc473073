"""Many requests to one server: bounded, retried, capped and cached."""

import itertools
import json
import random
import threading
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import asdict, dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from innersay.common import progress
from innersay.common.errors import CapReached, InputError, ServerError
from innersay.models.api.providers import Provider, Request
from innersay.models.api.responses import NotACompletion, Response
from innersay.models.cache import Cache, digest

TRIES = 6
FIRST_DELAY = 0.5  # seconds, doubled each time
LONGEST_DELAY = 300
# An exhausted account answers 429 or 400 too, but waiting does not help.
QUOTA = ("insufficient_quota", "exceeded your current quota", "credit balance", "usage limit", "spend limit")
KEPT = "Finished requests are kept, and the same command goes on from there."


class Rejected(InputError):
    """The server will not take the request as it stands."""


class _Stopped(Exception):
    """Another request has ended the run."""


@dataclass(frozen=True)
class _Failure:
    """A try that failed in a way that may pass."""

    error: Exception  # what to raise if it lasts
    retry_after: float | None = None  # the seconds that the server asked us to wait


class Cap:
    """A limit on the requests that may be sent. A subject and its judges share one.

    Args:
        most: The limit, or None for none.
    """

    def __init__(self, most: int | None) -> None:
        self.most = most
        self._tickets = itertools.count(1)

    def take(self) -> None:
        """Counts one request, and refuses it if it is beyond the limit."""
        if self.most is not None and next(self._tickets) > self.most:
            raise CapReached(f"The cap of {self.most} requests is reached. Raise --max-requests. {KEPT}")


def _retry_after(headers: Any) -> float | None:
    with suppress(TypeError, ValueError):
        return float(headers.get("retry-after-ms")) / 1000
    with suppress(TypeError, ValueError):
        return float(headers.get("retry-after"))
    with suppress(TypeError, ValueError):
        return parsedate_to_datetime(headers.get("retry-after")).timestamp() - time.time()
    return None


def _delay_after(attempt: int, failure: _Failure) -> float:
    if failure.retry_after:
        return failure.retry_after
    return FIRST_DELAY * 2 ** (attempt - 1) * random.uniform(0.75, 1)


def _may_pass(status: int) -> bool:
    return status in (408, 409, 429) or status >= 500


def _is_quota_exhausted(status: int, said: str) -> bool:
    if status == 402:
        return True
    words = said.lower()
    if "retry in" in words:  # some servers word a limit by the minute as a quota, and then say when to retry
        return False
    return status in (400, 403, 429) and any(sign in words for sign in QUOTA)


def _looks_secret(key: str) -> bool:
    """A stand-in such as "anything" does not, and would match ordinary words."""
    if key.isalpha():
        return len(key) >= 16
    return len(key) >= 8


class Client:
    """Sends requests to one model, several at a time, and pays for none twice.

    Args:
        provider: The model and its server.
        cache: Where finished requests are kept, or None.
        concurrency: The most requests in flight.
        cap: The limit on requests, retries included.

    Attributes:
        name: The model's name, as in openai:NAME.
        usage: Counts of the requests, the retries and the answers from the cache.
    """

    def __init__(self, provider: Provider, cache: Cache | None, concurrency: int, cap: Cap) -> None:
        self.provider = provider
        self.cache = cache
        self.concurrency = concurrency
        self.cap = cap
        self.name = f"{provider.package}:{provider.model}"
        self.usage: Counter[str] = Counter()
        self._where = f"{self.name} at {provider.address}"
        self._lock = threading.Lock()
        self._stop = threading.Event()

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
        if self.cache is None:
            return
        with self._lock:
            self.cache.put(self.name, [(self._cache_key(about), json.dumps(value).encode())])

    def _cache_key(self, about: tuple[object, ...]) -> str:
        return digest(self.name, self.provider.address, about)

    def complete(self, requests: Sequence[Request]) -> list[Response]:
        """Returns a response for each request. On an error, those in flight still finish and are kept.

        Args:
            requests: What to ask. Equal requests are sent once, and those in the cache not at all.
        """
        keys = [digest(asdict(request)) for request in requests]
        done: dict[str, Response] = {}
        for key in set(keys):
            if stored := self.recall(key):
                done[key] = Response(**stored)
        self.usage["from the cache"] += len(done)

        missing = {key: request for key, request in zip(keys, requests, strict=True) if key not in done}
        done.update(self._fetch_all(missing))
        return [done[key] for key in keys]

    def _fetch_all(self, requests: dict[str, Request]) -> dict[str, Response]:
        responses: dict[str, Response] = {}
        self._stop.clear()
        with (
            progress.bar(len(requests), f"Asking {self.name}") as advance,
            ThreadPoolExecutor(self.concurrency) as pool,
        ):
            key_of = {pool.submit(self._fetch, key, request): key for key, request in requests.items()}
            try:
                for future in as_completed(key_of):
                    with suppress(_Stopped):  # the error that stopped it is still to come
                        responses[key_of[future]] = future.result()
                        advance(1)
            finally:
                self._stop.set()
        return responses

    def _fetch(self, key: str, request: Request) -> Response:
        try:
            response = self._send_with_retries(request)
            fields = json.loads(self._scrub(json.dumps(asdict(response))))
            self.remember(fields, key)
        except Exception:
            self._stop.set()
            raise
        return Response(**fields)

    def _scrub(self, text: str) -> str:
        if _looks_secret(self.provider.key):
            return text.replace(self.provider.key, "[key]")
        return text

    def _send_with_retries(self, request: Request) -> Response:
        attempt = 1
        while True:
            self._count_request()
            outcome = self._try_once(request)
            if isinstance(outcome, Response):
                return outcome
            delay = _delay_after(attempt, outcome)
            if attempt == TRIES or delay > LONGEST_DELAY:
                raise outcome.error
            with self._lock:
                self.usage["retries"] += 1
            self._stop.wait(delay)
            attempt += 1

    def _count_request(self) -> None:
        if self.provider.needs_key:
            raise InputError(f"{self.name} needs a key. Set {self.provider.key_name}, or give --base-url.")
        if not self.provider.key.isascii():  # no header can carry it
            raise InputError(f"The key for {self.name} has a character outside ASCII. Check {self.provider.key_name}.")
        with self._lock:
            if self._stop.is_set():
                raise _Stopped
            self.cap.take()
            self.usage["requests"] += 1

    def _try_once(self, request: Request) -> Response | _Failure:
        """Only the faults of the server and the network are caught. Any other error is ours, and goes up as it is."""
        sdk = self.provider.sdk
        where = self._where
        try:
            body = self.provider.send(request)
        except sdk.APIStatusError as error:
            return self._status_failure(error)
        except sdk.APITimeoutError:
            return _Failure(ServerError(f"{where} keeps timing out. Raise --timeout or lower --concurrency. {KEPT}"))
        except sdk.APIConnectionError:
            return _Failure(InputError(f"{where} cannot be reached. Check the network and --base-url. {KEPT}"))

        try:
            return self.provider.parse(body)
        except ServerError as error:
            return _Failure(ServerError(f"{where} keeps failing: {error}. Try later. {KEPT}"))
        except NotACompletion:
            return _Failure(InputError(f"{where} does not answer with chat completions. Check --base-url. {KEPT}"))

    def _status_failure(self, error: Any) -> _Failure:
        """Raises at once where waiting would not help."""
        status = error.status_code
        detail = self._scrub(str(error.body or error.message))[:400]
        said = f"{self._where} answered {status}: {detail}"
        # From None: the SDK's own error may quote the key.
        if _is_quota_exhausted(status, said):
            raise InputError(f"The account's quota is exhausted. {said}. Add credit. {KEPT}") from None
        if status in (401, 403) and "logprobs" not in said:
            # Servers echo parts of a wrong key, so their words are left out.
            raise InputError(f"{self.name} refused the key ({status}). Check {self.provider.key_name}.") from None
        if status == 404:
            raise InputError(f"{said}. Check the model's name and --base-url.") from None
        if not _may_pass(status):
            raise Rejected(f"{said}. Change the items or settings that it names. {KEPT}") from None
        return _Failure(ServerError(f"{said}. Try later. {KEPT}"), _retry_after(error.response.headers))
