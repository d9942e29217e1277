"""Reads each source in the background, and serves the last reading of each. A scrape never waits for a source."""

import asyncio
import logging
import socket
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from prometheus_client import generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.metrics_core import Metric as Family

from temporal_ops import terminal
from temporal_ops.errors import Refused
from temporal_ops.exporter.samples import Sample, families
from temporal_ops.monitoring import metrics

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Families:
    families: Iterable[Family]

    def collect(self) -> Iterable[Family]:
        return self.families


@dataclass(frozen=True)
class _Reading:
    text: bytes
    ended: float
    took: float


class Source:
    """`read` returns None when there is nothing of the kind to watch."""

    def __init__(self, name: str, read: Callable[[], Awaitable[Iterable[Family] | None]], interval: float) -> None:
        self.name, self._read, self._interval = name, read, interval
        self._last: _Reading | None = None
        self._working: bool | None = None

    async def run(self) -> None:
        complaint = None
        while True:
            began = time.monotonic()
            try:
                await self._read_once()
            except Exception as error:  # Whatever one source does, the others and the next attempt go on.
                self._working = False
                if str(error) != complaint:
                    complaint = str(error)
                    log.warning("%s: %s", self.name, terminal.printable(complaint or repr(error)))
            else:
                if complaint is not None:
                    complaint = None
                    log.info("%s: working again", self.name)
            # Resting for at least as long as the reading took bounds the load, however large the cluster.
            took = time.monotonic() - began
            await asyncio.sleep(max(self._interval - took, took))

    async def _read_once(self) -> None:
        began = time.time()
        if (found := await self._read()) is None:
            self._last = self._working = None
            return
        text = await asyncio.to_thread(generate_latest, _Families(found))
        self._last, self._working = _Reading(text, time.time(), time.time() - began), True

    def current(self) -> bytes | None:
        """Nothing after a failure, or once a reading that hangs has let the last one grow old."""
        last = self._last
        if self._working and last and time.time() - last.ended < 60 + 2 * self._interval + 5 * last.took:
            return last.text
        return None

    def freshness(self) -> Iterator[Sample]:
        if self._working is not None:
            yield metrics.SOURCE_UP, (self.name,), self.current() is not None
        if last := self._last:
            yield metrics.SOURCE_READ, (self.name,), last.ended
            yield metrics.SOURCE_DURATION, (self.name,), last.took


def exposition(sources: Sequence[Source]) -> bytes:
    own = families(sample for source in sources for sample in source.freshness())
    return b"".join([generate_latest(_Families(own)), *(source.current() or b"" for source in sources)])


async def serve(listen: str, sources: Sequence[Source]) -> None:
    """Runs until it is cancelled."""
    host, port = _host_and_port(listen)

    class Handler(BaseHTTPRequestHandler):
        timeout = 30

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path not in ("/metrics", "/healthz"):
                self.send_error(404, "Try /metrics")
                return
            body = exposition(sources) if path == "/metrics" else b"ok\n"
            self.send_response(200)
            self.send_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """A line for each scrape would bury the rest."""

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        def handle_error(self, request: object, client_address: object) -> None:
            log.warning("a scrape broke off: %s", sys.exception())

    try:
        server = Server((host, port), Handler)
    except OSError as error:
        raise Refused(f"cannot listen on {listen}: {error.strerror}; choose another with --listen") from None
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        log.info("serving /metrics on %s", listen)
        try:
            await asyncio.gather(*(source.run() for source in sources))
        finally:
            server.shutdown()


def _host_and_port(listen: str) -> tuple[str, int]:
    with suppress(ValueError):
        address = urlsplit(f"//{listen}")
        if address.hostname and address.port:
            return address.hostname, address.port
    raise Refused(f"--listen takes HOST:PORT, such as 127.0.0.1:{metrics.EXPORTER_PORT}, not {listen}")
