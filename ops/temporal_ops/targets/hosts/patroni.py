"""Runs on a database host: brings its Patroni in line with the file that the role wrote."""

import time
from collections.abc import Iterator
from typing import Any

import requests

from temporal_ops.adapters import command
from temporal_ops.adapters.waiting import wait_until
from temporal_ops.errors import Unreachable
from temporal_ops.targets.hosts.machine import endpoint
from temporal_ops.targets.hosts.on_host import CONFIG, DATABASE_AUTHORITY, Site

_PORT = 8008


def settle(site: Site, seconds: float) -> Iterator[str]:
    """Return once this member leads or follows, with its settings in force. Yields what it changed."""
    shared = site.patroni
    base = f"https://{endpoint(site.wiring.bind_on, _PORT)}"

    def wait_until_ready() -> None:
        wait_until(lambda: call("GET", f"{base}/readiness"), "this member to lead or to follow", seconds)

    wait_until_ready()
    # A member that starts on restored data leads for a round before it has stored its settings.
    wait_until(lambda: call("GET", f"{base}/config"), "Patroni to store its shared settings", seconds)
    # Patroni takes these from its file only when it founds the cluster.
    if call("GET", f"{base}/config").json() != shared:
        call("PUT", f"{base}/config", shared)
        yield "changed the shared settings"
    command.run(["systemctl", "reload", "temporal-postgres"])
    rounds = set()

    def reloaded() -> bool:
        """It reloads between two rounds, and each round notes its time. The first new one may have begun too early."""
        rounds.add(call("GET", f"{base}/patroni").json()["dcs_last_seen"])
        time.sleep(0.3)
        return len(rounds) > 2

    wait_until(reloaded, "Patroni to read its settings", seconds)
    if call("GET", f"{base}/patroni").json().get("pending_restart"):
        call("POST", f"{base}/restart", {}, seconds)
        yield "restarted PostgreSQL"
        wait_until_ready()


def call(method: str, url: str, body: Any = None, seconds: float = 30) -> requests.Response:
    """As this database host, to Patroni or etcd."""
    with requests.Session() as session:
        session.trust_env = False
        session.verify, session.cert = str(DATABASE_AUTHORITY), str(CONFIG / "postgres" / "database.pem")
        try:
            response = session.request(method, url, json=body, timeout=seconds)
        except requests.RequestException as error:
            raise Unreachable(f"{url} does not answer: {error}") from None
    if not response.ok:
        raise Unreachable(f"{url} answered {response.status_code}: {response.text}")
    return response
