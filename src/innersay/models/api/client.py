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
from dataclasses import asdict
from email.utils import parsedate_to_datetime
from typing import Any

from innersay.common import progress
from innersay.common.errors import InputError, ServerError
from innersay.models.api.providers import Provider, Request, Response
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


class Cap:
    """The most requests that may be sent. A subject and its judges share one."""

    def __init__(self, most: int | None) -> None:
        self.most, self._tickets = most, itertools.count(1)

    def take(self) -> None:
        if self.most is not None and next(self._tickets) > self.most:
            raise InputError(f"The cap of {self.most} requests is reached. Raise --max-requests. {KEPT}")


def _retry_after(headers: Any) -> float | None:
    with suppress(TypeError, ValueError):
        return float(headers.get("retry-after-ms")) / 1000
    with suppress(TypeError, ValueError):
        return float(headers.get("retry-after"))
    with suppress(TypeError, ValueError):
        return parsedate_to_datetime(headers.get("retry-after")).timestamp() - time.time()
    return None


class Client:
    def __init__(self, provider: Provider, cache: Cache | None, concurrency: int, cap: Cap) -> None:
        self.provider, self.cache, self.concurrency, self.cap = provider, cache, concurrency, cap
        self.name = f"{provider.package}:{provider.model}"
        self.usage = Counter[str]()
        self._lock, self._stop = threading.Lock(), threading.Event()

    def recall(self, *about: object) -> Any:
        stored = self.cache and self.cache.get(digest(self.name, self.provider.address, about))
        return json.loads(stored) if stored else None

    def remember(self, value: object, *about: object) -> None:
        if self.cache:
            with self._lock:
                self.cache.put(
                    self.name, [(digest(self.name, self.provider.address, about), json.dumps(value).encode())]
                )

    def complete(self, requests: Sequence[Request]) -> list[Response]:
        """Equal requests are sent once. On an error, those in flight still finish and are kept."""
        keys = [digest(asdict(request)) for request in requests]
        done = {key: Response(**stored) for key in set(keys) if (stored := self.recall(key))}
        missing = {key: request for key, request in zip(keys, requests, strict=True) if key not in done}
        self.usage["from the cache"] += len(done)
        self._stop.clear()
        with progress.bar(len(missing), f"Asking {self.name}") as advance, ThreadPoolExecutor(self.concurrency) as pool:
            futures = {pool.submit(self._fetch, key, request): key for key, request in missing.items()}
            try:
                for future in as_completed(futures):
                    with suppress(_Stopped):
                        done[futures[future]] = future.result()
                        advance(1)
            finally:
                self._stop.set()
        return [done[key] for key in keys]

    def _fetch(self, key: str, request: Request) -> Response:
        try:
            fields = json.loads(self._scrub(json.dumps(asdict(self._retrying(request)))))
            self.remember(fields, key)
        except Exception:
            self._stop.set()
            raise
        return Response(**fields)

    def _scrub(self, text: str) -> str:
        key = self.provider.key  # a stand-in such as "anything" would match ordinary words
        return text.replace(key, "[key]") if len(key) >= 16 or (len(key) >= 8 and not key.isalpha()) else text

    def _count_request(self) -> None:
        if self.provider.needs_key:
            raise InputError(f"{self.name} needs a key. Set {self.provider.key_name}, or give --base-url.")
        with self._lock:
            if self._stop.is_set():
                raise _Stopped
            self.cap.take()
            self.usage["requests"] += 1

    def _retrying(self, request: Request) -> Response:
        sdk, where = self.provider.sdk, f"{self.name} at {self.provider.address}"
        for attempt in range(1, TRIES + 1):
            self._count_request()
            delay = FIRST_DELAY * 2 ** (attempt - 1) * random.uniform(0.75, 1)
            failure: Exception
            try:
                return self.provider.send(request)
            except sdk.APIStatusError as error:
                said = f"{where} answered {error.status_code}: {self._scrub(str(error.body or error.message))[:400]}"
                self._refuse_unless_passing(error.status_code, said)
                failure, delay = (
                    ServerError(f"{said}. Try later. {KEPT}"),
                    _retry_after(error.response.headers) or delay,
                )
            except ServerError as error:
                failure = ServerError(f"{where} keeps failing: {error}. Try later. {KEPT}")
            except sdk.APITimeoutError:
                failure = ServerError(f"{where} keeps timing out. Raise --timeout or lower --concurrency. {KEPT}")
            except sdk.APIConnectionError:
                failure = InputError(f"{where} cannot be reached. Check the network and --base-url. {KEPT}")
            except (AttributeError, IndexError, TypeError, ValueError, sdk.APIError):
                failure = InputError(f"{where} does not answer with chat completions. Check --base-url. {KEPT}")
            if attempt == TRIES or delay > LONGEST_DELAY:
                break
            with self._lock:
                self.usage["retries"] += 1
            self._stop.wait(delay)
        raise failure

    def _refuse_unless_passing(self, status: int, said: str) -> None:
        # From None: the SDK's own error may quote the key.
        # Some servers word a limit by the minute as a quota, and then say when to retry.
        spent = any(sign in said.lower() for sign in QUOTA) and "retry in" not in said.lower()
        if status == 402 or (status in (400, 403, 429) and spent):
            raise InputError(f"The account's quota is exhausted. {said}. Add credit. {KEPT}") from None
        if status in (401, 403) and "logprobs" not in said:
            # Servers echo parts of a wrong key, so their words are left out.
            raise InputError(f"{self.name} refused the key ({status}). Check {self.provider.key_name}.") from None
        if status == 404:
            raise InputError(f"{said}. Check the model's name and --base-url.") from None
        if status not in (408, 409, 429) and status < 500:
            raise Rejected(f"{said}. Change the items or settings that it names. {KEPT}") from None
