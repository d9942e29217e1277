"""A loopback port that leads to a pod, through the API server."""

import select
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

from temporal_ops.adapters.kube import Kube, Object, name_of
from temporal_ops.errors import OpsError


@contextmanager
def tunnel(kube: Kube, candidates: Callable[[], list[Object]], port: int) -> Iterator[int]:
    """Yields the local port. Each connection picks its pod anew, so a client that redials outlives a rollout."""

    class Forwarder(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            # The client learns of any failure from its closed connection, as it would on a real network.
            with suppress(OSError, OpsError):
                if pods := candidates():
                    newest = max(pods, key=lambda pod: pod["metadata"]["creationTimestamp"])
                    self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    with closing(kube.dial(name_of(newest), port)) as remote:
                        _relay(self.request, remote)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Forwarder) as listener:
        listener.daemon_threads = True
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        try:
            yield listener.server_address[1]
        finally:
            # Wakes the loop at once: a cluster has a tunnel for each of its servers.
            listener.socket.shutdown(socket.SHUT_RDWR)
            listener.shutdown()


def _relay(one: socket.socket, other: socket.socket) -> None:
    peers = {one: other, other: one}
    while True:
        for source in select.select(list(peers), [], [])[0]:
            data = source.recv(1 << 16)
            if not data:
                return
            peers[source].sendall(data)
