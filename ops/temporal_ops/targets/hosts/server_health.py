"""Runs on a host: waits until its server really works."""

import json
import shlex
import time
from dataclasses import dataclass

import psutil

from temporal_ops.adapters import command, postgres, temporal
from temporal_ops.adapters.waiting import run_blocking, wait_until
from temporal_ops.errors import OpsError, Unreachable
from temporal_ops.targets.hosts.machine import SERVER_UNIT
from temporal_ops.targets.hosts.on_host import CONFIG, Site

# Servers that start together on a new database race to fill it, and the losers exit once or twice.
_CRASHES_TOLERATED = 5
_POLL_SECONDS = 5
_HEALTH_NAMES = {
    "frontend": temporal.FRONTEND_HEALTH,
    "history": temporal.HISTORY_HEALTH,
    "matching": "temporal.api.workflowservice.v1.MatchingService",
}


@dataclass(frozen=True)
class _Process:
    pid: int
    restarts: int

    @classmethod
    def now(cls) -> "_Process":
        shown = command.run(["systemctl", "show", "--property=MainPID,NRestarts", SERVER_UNIT])
        properties = dict(line.split("=") for line in shown.split())
        return cls(int(properties["MainPID"]), int(properties["NRestarts"]))

    @property
    def started(self) -> float:
        try:
            # /proc/0 is nothing, so a unit between two starts lands below.
            return psutil.Process(self.pid).create_time()
        except psutil.NoSuchProcess:
            raise Unreachable("it is not running") from None


def wait_for_server(site: Site, seconds: float) -> None:
    first = _Process.now()

    def healthy() -> bool:
        process = _Process.now()
        if process.restarts - first.restarts >= _CRASHES_TOLERATED:
            raise OpsError("the server keeps crashing")
        _require_membership(site, process.started)
        run_blocking(_require_serving(site))
        return True

    try:
        wait_until(healthy, "the server to be healthy", seconds)
    except OpsError as error:
        raise OpsError(f"{_journal('--lines=6')}{error}; see `journalctl -u {SERVER_UNIT}`") from None
    wait_for_reload()


def wait_for_reload() -> None:
    """No API reads dynamic config back, so this goes by the server's log."""
    written = (CONFIG / "server" / "dynamic-config.yaml").stat().st_mtime
    process = _Process.now()
    if written < process.started or time.time() - written > 12 * _POLL_SECONDS:
        return
    logs_success = _log_level() in ("debug", "info")

    def loaded() -> bool:
        since = _journal(f"--since=@{written:.6f}")
        if "Unable to update dynamic config" in since:
            raise OpsError(f"the server refused its dynamic config; see `journalctl -u {SERVER_UNIT}`")
        return "Updated dynamic config" in since if logs_success else time.time() - written > 2 * _POLL_SECONDS

    wait_until(loaded, "the server to load its dynamic config", 120)


def _log_level() -> str:
    environment = dict(entry.split("=", 1) for entry in shlex.split((CONFIG / "server/server.env").read_text("utf-8")))
    level: str = json.loads(environment["TEMPORAL_OPS_CLUSTER"])["logLevel"]
    return level


def _journal(selection: str) -> str:
    return command.run(["journalctl", "--unit", SERVER_UNIT, "--output=cat", "--no-pager", selection])


def _require_membership(site: Site, started: float) -> None:
    """A fresh heartbeat shows that a service of this very process writes to the database. Health flags do not."""
    with postgres.connect(site.owner) as connection:
        rows = connection.execute(
            """SELECT rpc_port FROM cluster_membership
               WHERE rpc_address::inet = %s::inet AND extract(epoch FROM session_start) >= %s
                 AND extract(epoch FROM last_heartbeat) >= %s""",
            # The kernel's idea of when a process started can be a second off.
            [site.wiring.bind_on, started - 2, time.time() - 60],
        ).fetchall()
    if absent := [service for service in site.services if (site.ports(service).membership,) not in rows]:
        raise Unreachable(f"{', '.join(absent)} did not join the ring")


async def _require_serving(site: Site) -> None:
    for service in (service for service in site.services if service in _HEALTH_NAMES):
        client = await temporal.connect(temporal.connect_options(site.endpoints(service)))
        if not await temporal.says_serving(client, _HEALTH_NAMES[service]):
            raise Unreachable(f"{service} is not serving")
    if "frontend" in site.services:
        options = temporal.connect_options(site.endpoints(site.trusted_frontend))
        await temporal.prove_serving(await temporal.connect(options))
