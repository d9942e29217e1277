"""Waiting, for code that is not itself asynchronous."""

import asyncio
import signal
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import tenacity

from temporal_ops.errors import OpsError, Unreachable

Result = TypeVar("Result")


def run_blocking(work: Coroutine[Any, Any, Result]) -> Result:
    """In a thread of its own, because the caller may be inside an event loop already."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, work).result()


def run_interruptibly(work: Coroutine[Any, Any, Result]) -> Result:
    """`asyncio.run` for a flow with blocking steps, in which asyncio alone would sit on Ctrl-C until the next await."""

    async def main() -> Result:
        task, cancel = asyncio.current_task(), signal.getsignal(signal.SIGINT)
        if callable(cancel):
            signal.signal(
                signal.SIGINT,
                lambda *given: (signal.default_int_handler if asyncio.current_task() is task else cancel)(*given),
            )
        try:
            return await work
        finally:
            signal.signal(signal.SIGINT, cancel)

    return asyncio.run(main())


def wait_until(holds: Callable[[], object], what: str, seconds: float) -> None:
    """Poll until `holds` returns something true. `Unreachable` counts as not yet; any other error ends the wait."""
    polling = tenacity.Retrying(
        retry=tenacity.retry_if_result(lambda result: not result) | tenacity.retry_if_exception_type(Unreachable),
        wait=tenacity.wait_incrementing(start=0.02, increment=0.005, max=1),
        stop=tenacity.stop_after_delay(seconds),
    )
    try:
        polling(holds)
    except tenacity.RetryError as timeout:
        last = timeout.last_attempt.exception()
        raise OpsError(f"waited {seconds:.0f} s for {what}" + (f": {last}" if last else "")) from None
