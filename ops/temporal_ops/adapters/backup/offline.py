"""PostgreSQL on a data directory that is not in service: no port, only a socket that nobody else can reach."""

import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from temporal_ops.adapters import command, conda, postgres
from temporal_ops.adapters.backup.tether import Owner, as_owner, tethered
from temporal_ops.adapters.roles import ADMIN
from temporal_ops.adapters.waiting import wait_until
from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.errors import OpsError

ENVIRONMENT = {"LC_ALL": "C", "PATH": os.defpath}
_LONGEST_REPLAY_SECONDS = 7 * 86400
_SETTINGS = {"listen_addresses": "", "shared_buffers": "512MB", "max_wal_size": "4GB", "maintenance_work_mem": "256MB"}
# A server that answers during recovery must allow at least as much as the one that wrote the WAL.
_LIMITS = {
    "max_connections": "max_connections",
    "max_worker_processes": "max_worker_processes",
    "max_wal_senders": "max_wal_senders",
    "max_prepared_xacts": "max_prepared_transactions",
    "max_locks_per_xact": "max_locks_per_transaction",
}


@dataclass(frozen=True)
class DataDirectory:
    path: Path
    owner: Owner = None

    @property
    def from_inside(self) -> str:
        """Its owner may not enter the folders above it, and this link leads past them."""
        return "/proc/self/cwd" if self.owner else "."

    def give(self, path: Path) -> None:
        if self.owner:
            os.chown(path, *self.owner)

    def run(self, program: str, *arguments: str) -> str:
        done = subprocess.run(
            [conda.POSTGRES.path(program), "-D", self.from_inside, *arguments],
            cwd=self.path,
            env=ENVIRONMENT,
            capture_output=True,
            text=True,
            **as_owner(self.owner),
        )
        if done.returncode:
            raise command.CommandFailed(program, done.returncode, done.stderr)
        return str(done.stdout)

    def recorded_limits(self) -> dict[str, str]:
        recorded = re.findall(r"^(\w+) setting: +(\d+)$", self.run("pg_controldata"), re.MULTILINE)
        return {_LIMITS[name]: value for name, value in recorded if name in _LIMITS}

    @contextmanager
    def opened(
        self, settings: Mapping[str, str], ready: Callable[[DatabaseLogin], object] | None = None
    ) -> Iterator[DatabaseLogin]:
        """The superuser's login. A clean exit shuts the server down cleanly."""
        # Not TMPDIR: a socket's path must be short, and within the owner's reach.
        with tempfile.TemporaryDirectory(prefix="temporal-ops-", dir="/tmp") as private:
            log, rules = Path(private) / "log", Path(private) / "pg_hba.conf"
            rules.write_text("local all all trust\n")
            self.give(rules)
            self.give(Path(private))
            chosen = {**_SETTINGS, "unix_socket_directories": private, "hba_file": str(rules), **settings}
            options = [f"--{key}={value}" for key, value in chosen.items()]
            arguments = [str(conda.POSTGRES.path("postgres")), "-D", self.from_inside, *options]
            admin = DatabaseLogin(private, 5432, ADMIN, "")
            with tethered(arguments, cwd=self.path, env=ENVIRONMENT, log=log, stop="QUIT", owner=self.owner) as server:

                def is_ready() -> object:
                    if server.poll() is not None:
                        raise _failure(log)
                    return postgres.answers(admin, "postgres") and (ready is None or ready(admin))

                wait_until(is_ready, "PostgreSQL to recover", _LONGEST_REPLAY_SECONDS)
                yield admin
                server.send_signal(signal.SIGINT)
                if server.wait():
                    raise _failure(log)


def _failure(log: Path) -> OpsError:
    lines = [line for line in log.read_text("utf-8", "replace").splitlines() if "the database system is" not in line]
    if any("recovery ended before configured recovery target" in line for line in lines):
        last = re.findall(r"last completed transaction was at log time (.+)", "\n".join(lines))
        return OpsError(
            "the archive ends before that time"
            + (f", with a transaction at {last[-1]}" if last else "")
            + "; give an earlier one, or leave --time out for all that it holds"
        )
    return OpsError("PostgreSQL cannot recover from this backup:\n" + command.last_lines("\n".join(lines)))
