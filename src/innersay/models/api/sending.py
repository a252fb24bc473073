"""Requests on their way to one server: a bounded number at a time, each timed, retried and counted."""

import asyncio
import itertools
import random
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from innersay.common.errors import CapReached, InputError, ServerError
from innersay.common.progress import duration
from innersay.models.api.complaints import Complaint
from innersay.models.api.providers import Endpoint, Provider, Request
from innersay.models.api.reading import mended
from innersay.models.api.responses import Declined, ErrorInBody, NotACompletion, Response

TRIES = 6
FIRST_DELAY = 0.5  # seconds, doubled each time
LONGEST_DELAY = 300
LONGEST_QUOTE = 400  # characters of a server's error
# The limits to try in turn, where a server takes no small limit on tokens.
LEAST_LIMITS = (16, 32, 64, 128, 256, 512, 1024)
KEPT = "Finished requests are kept, and the same command goes on from there."


class Rejected(InputError):
    """The server will not take the request as it stands."""


class _LimitTooSmall(Rejected):
    """The server wants a higher limit on tokens."""


class _Stopped(Exception):
    """Another request has ended the run."""


@dataclass(frozen=True)
class _Failure:
    """A try that failed in a way that may pass."""

    if_lasting: Exception | Declined
    wait: float | None = None  # the seconds that the server asked for


@dataclass(frozen=True)
class _Batch:
    """What the requests of one call share."""

    endpoint: Endpoint
    waiting: Iterator[tuple[str, Request]]
    stopped: asyncio.Event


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


class Sender:
    """Gets a response to each request, or else an error that names the cause and the remedy.

    Args:
        provider: The model and its server.
        concurrency: The most requests in flight.
        timeout: The seconds for one try, to the last byte of its reply.
        cap: The limit on requests, retries included.

    Attributes:
        usage: Counts of the requests and the retries.
    """

    def __init__(self, provider: Provider, concurrency: int, timeout: float, cap: Cap) -> None:
        self.provider = provider
        self.concurrency = concurrency
        self.timeout = timeout
        self.cap = cap
        self.usage: Counter[str] = Counter()
        self._where = f"{provider.name} at {provider.address}"
        self._least_limit = 1

    async def send_all(self, requests: Mapping[str, Request], keep: Callable[[str, Response], None]) -> None:
        """Sends requests. On an error, those in flight still finish and are kept.

        Args:
            requests: Each request by its key.
            keep: It is given each key with its response, as soon as that has come.
        """
        self.provider.check_key()
        async with self.provider.connect() as endpoint:
            batch = _Batch(endpoint, iter(requests.items()), asyncio.Event())
            workers = [self._work(batch, keep) for _ in range(min(self.concurrency, len(requests)))]
            endings = await asyncio.gather(*workers, return_exceptions=True)
        for ending in endings:
            if ending is not None and not isinstance(ending, _Stopped):
                raise ending

    async def _work(self, batch: _Batch, keep: Callable[[str, Response], None]) -> None:
        try:
            for key, request in batch.waiting:
                keep(key, await self._send_with_fitting_limit(batch, request))
        except Exception:
            batch.stopped.set()
            raise

    async def _send_with_fitting_limit(self, batch: _Batch, request: Request) -> Response:
        """The cache knows a request by the limit that was asked for, so what is learned here costs no entry."""
        limit = max(request.max_tokens, self._least_limit)
        try:
            return await self._send_with_retries(batch, replace(request, max_tokens=limit))
        except _LimitTooSmall as error:
            complaint = error
        for higher in [one for one in LEAST_LIMITS if one > limit]:
            with suppress(_LimitTooSmall):
                response = await self._send_with_retries(batch, replace(request, max_tokens=higher))
                self._least_limit = max(self._least_limit, higher)
                return response
        raise complaint

    async def _send_with_retries(self, batch: _Batch, request: Request) -> Response:
        for attempt in range(1, TRIES + 1):
            if batch.stopped.is_set():
                raise _Stopped
            self.cap.take()
            self.usage["requests"] += 1
            outcome = await self._try_once(batch.endpoint, request)
            if isinstance(outcome, Response):
                return outcome
            if attempt < TRIES:
                self.usage["retries"] += 1
                with suppress(TimeoutError):
                    await asyncio.wait_for(batch.stopped.wait(), outcome.wait or _backoff(attempt))
            failure = outcome
        if isinstance(failure.if_lasting, Declined):
            return failure.if_lasting
        raise failure.if_lasting

    async def _try_once(self, endpoint: Endpoint, request: Request) -> Response | _Failure:
        """Only the faults of the server and the network are caught. Any other error is ours, and goes up as it is."""
        sdk = self.provider.sdk
        where = self._where
        try:
            # The SDK's own time-out starts anew with every byte, so a server that drips them would never meet it.
            async with asyncio.timeout(self.timeout):
                body = await self.provider.send(endpoint, request)
            return self.provider.parse(body)
        except (TimeoutError, sdk.APITimeoutError):
            return _Failure(ServerError(f"{where} keeps timing out. Raise --timeout or lower --concurrency. {KEPT}"))
        except sdk.APIConnectionError:
            return _Failure(InputError(f"{where} cannot be reached. Check the network and --base-url. {KEPT}"))
        except NotACompletion:
            return _Failure(InputError(f"{where} does not answer with chat completions. Check --base-url. {KEPT}"))
        except sdk.APIStatusError as error:
            complaint = Complaint.of_status(error.status_code, error.body, error.response.headers)
        except ErrorInBody as error:
            complaint = Complaint.of_body(error.field)
        # Outside the handlers, so that no traceback has the SDK's error, which may quote a secret.
        return self._outcome_of(complaint, request)

    def _outcome_of(self, complaint: Complaint, request: Request) -> Response | _Failure:
        """Raises at once where waiting would not help."""
        quote = mended(self.provider.secrets.out_of_error(complaint.said))[:LONGEST_QUOTE]
        said = f"{self._where} answered {complaint.status}: {quote}."
        if complaint.is_moderation:
            return Declined("", "refusal", said=said)
        if complaint.ran_out_of_tokens and request.max_tokens >= LEAST_LIMITS[0]:
            return Response("", "length")
        if complaint.ran_out_of_tokens or complaint.wants_more_tokens:
            raise _LimitTooSmall(f"{said} Change the items or settings that it names. {KEPT}")
        if complaint.is_quota_exhausted:
            raise InputError(f"The account's quota is exhausted. {said} Add credit. {KEPT}")
        if complaint.is_unexplained:
            return _Failure(Declined("", "refusal", said=said))
        if complaint.is_key_refused:
            # Servers echo parts of a wrong key, so their words are left out.
            raise InputError(f"{self.provider.name} refused the key ({complaint.status}). {self.provider.key_advice}")
        if complaint.status == 404:
            raise InputError(f"{said} Check the model's name and --base-url.")
        if not complaint.may_pass:
            raise Rejected(f"{said} Change the items or settings that it names. {KEPT}")
        if complaint.wait and complaint.wait > LONGEST_DELAY:
            raise ServerError(f"{said} Try again in {duration(complaint.wait)}. {KEPT}")
        return _Failure(ServerError(f"{said} Try later. {KEPT}"), complaint.wait)


def _backoff(attempt: int) -> float:
    return FIRST_DELAY * 2 ** (attempt - 1) * random.uniform(0.75, 1)
