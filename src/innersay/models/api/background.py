"""Runs requests on a thread of their own, which leaves the caller free to hear Ctrl-C."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from typing import Any, TypeVar

# No wait may be endless. Once polars is imported, the system restarts such a wait after a signal, and Python's
# handler never gets its turn.
SECONDS_BETWEEN_LOOKS = 0.1

T = TypeVar("T")


def result_of(work: Coroutine[Any, Any, T]) -> T:
    """Returns a coroutine's result. If the caller is interrupted, the work is cancelled and its connections closed.

    Args:
        work: It gets a new event loop, so the caller may have one running, as a notebook does.
    """
    abandoned = threading.Event()
    context = copy_context()  # it holds the deadline
    with ThreadPoolExecutor(1) as thread:
        try:
            outcome = thread.submit(context.run, asyncio.run, _until_abandoned(work, abandoned))
            while not outcome.done():
                wait([outcome], SECONDS_BETWEEN_LOOKS)
        finally:
            abandoned.set()
    return outcome.result()


async def _until_abandoned(work: Coroutine[Any, Any, T], abandoned: threading.Event) -> T:
    task = asyncio.create_task(work)
    while not task.done() and not abandoned.is_set():
        await asyncio.wait([task], timeout=SECONDS_BETWEEN_LOOKS)
    task.cancel()
    return await task
