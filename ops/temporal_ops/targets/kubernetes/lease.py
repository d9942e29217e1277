"""The lock on a cluster: a Lease that its holder keeps renewing."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from temporal_ops import terminal
from temporal_ops.adapters.kube import ApiError, Kube, Object
from temporal_ops.errors import OpsError, Refused

_RENEW_SECONDS = 2
_EXPIRY_SECONDS = 30


@contextmanager
def held(kube: Kube, name: str) -> Iterator[None]:
    holder = f"process {os.getpid()} on {socket.gethostname()}"
    _acquire(kube, name, holder)
    released = threading.Event()

    def write(**change: str | None) -> None:
        # A missed renewal is made up by the next, and a missed release by the expiry.
        with suppress(OpsError):
            lease = kube.get("Lease", name)
            if lease and lease["spec"].get("holderIdentity") == holder:
                kube.replace("Lease", {**lease, "spec": {**_terms(holder), **change}})

    def renew() -> None:
        while not released.wait(_RENEW_SECONDS):
            write()

    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        released.set()
        renewer.join()
        write(holderIdentity=None)


def _acquire(kube: Kube, name: str, holder: str) -> None:
    lease = kube.get("Lease", name)
    if lease and lease["spec"].get("holderIdentity"):
        lease = _outwait(kube, name, lease)
    try:
        if lease:
            kube.replace("Lease", {**lease, "spec": _terms(holder)})
        else:
            kube.create("Lease", {"metadata": {"name": name}, "spec": _terms(holder)})
    except ApiError as error:
        if error.status == 409:
            raise Refused("another operation has just begun to change this cluster; wait for it to end") from None
        raise


def _outwait(kube: Kube, name: str, lease: Object) -> Object | None:
    """The Lease once it is free. Judges by whether it is renewed, so that no two clocks need to agree."""
    holder = lease["spec"]["holderIdentity"]
    with terminal.working(f"Seeing whether {holder} still holds the lock"):
        for _ in range(_EXPIRY_SECONDS):
            time.sleep(1)
            latest = kube.get("Lease", name)
            if latest is None or not latest["spec"].get("holderIdentity"):
                return latest
            if latest != lease:
                raise Refused(f"another operation ({holder}) is changing this cluster; wait for it to end")
    return lease


def _terms(holder: str) -> Object:
    now = datetime.now(UTC).isoformat(timespec="microseconds")
    return {"holderIdentity": holder, "leaseDurationSeconds": _EXPIRY_SECONDS, "renewTime": now}
