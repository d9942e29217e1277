"""Runs a cluster folder's services under supervisor."""

import fcntl
import json
import os
import shlex
import signal
import subprocess
import sys
import xmlrpc.client
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from temporal_ops.adapters.command import last_lines
from temporal_ops.adapters.files import write_tree, write_whole
from temporal_ops.adapters.waiting import wait_until
from temporal_ops.errors import OpsError, Unreachable
from temporal_ops.targets.local.folder import ClusterFolder
from temporal_ops.targets.local.ports import LOOPBACK, accepts
from temporal_ops.targets.local.service import Service

NAME = "supervisor"
_LAUNCH = ("/bin/sh", "config/launch.sh")
_PATIENCE_SECONDS = 300


@dataclass(frozen=True)
class Process:
    pid: int
    digest: str


@dataclass(frozen=True)
class Supervisor:
    folder: ClusterFolder
    port: int

    def processes(self) -> dict[str, Process]:
        """Whatever is alive, supervisor included, found without its help."""
        alive = {}
        for lock in sorted(self.folder.path.glob("run/*.lock")):
            with lock.open() as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    if words := file.read().split():
                        alive[lock.stem] = Process(int(words[0]), words[1])
        return alive

    def launched(self, name: str) -> dict[str, Any]:
        """The description that the service was last started with."""
        return dict(json.loads((self.folder.path / "services" / f"{name}.json").read_bytes()))

    def registered(self) -> set[str]:
        """The services that supervisor keeps alive."""
        return {known["name"] for known in self._call("getAllProcessInfo")}

    def ensure_running(self) -> None:
        launcher = f'exec {shlex.quote(os.path.realpath(sys.executable))} -I -S config/launch.py "$1"\n'
        source = Path(__file__).with_name("launch.py").read_text("utf-8")
        write_tree(self.folder.path, {"config/launch.sh": launcher, "config/launch.py": source})
        if NAME in self.processes():
            return
        # Anything still alive has lost its supervisor, and a new one cannot adopt it.
        self.shut_down()
        write_whole(self.folder.path / "config/supervisord.conf", self._config(), 0o600)
        self._install(
            Service(
                NAME,
                (sys.executable, "-I", "-m", "supervisor.supervisord", "-nsc", "config/supervisord.conf"),
                ports=(self.port,),
            )
        )
        # Supervisor reports a log that it cannot write on standard error, and dies if that is on the full disk too.
        nothing = subprocess.DEVNULL
        subprocess.Popen(
            [*_LAUNCH, NAME],
            cwd=self.folder.path,
            stdin=nothing,
            stdout=nothing,
            stderr=nothing,
            start_new_session=True,
        )
        wait_until(lambda: self._call("getState"), f"supervisor to start; see {self.folder.log(NAME)}", 60)

    def start(self, service: Service) -> None:
        """Start the service as described, first stopping it if it runs."""
        self.stop(service.name)
        self._install(service)
        write_whole(self.folder.path / "services" / f"{service.name}.conf", _program(service))
        self._call("reloadConfig")
        self._call("addProcessGroup", service.name)
        self._call("startProcess", service.name, False)
        if service.awaited:
            self.wait_ready(service.name, lambda: all(map(accepts, service.ports)))

    def stop(self, name: str) -> None:
        """Stop the service, and keep it stopped."""
        if name in self.registered():
            self._call("stopProcessGroup", name)
            self._call("removeProcessGroup", name)
        (self.folder.path / "services" / f"{name}.conf").unlink(missing_ok=True)

    def wait_ready(self, name: str, ready: Callable[[], object]) -> None:
        """Wait for `ready`, but fail at once, with the log, if the service exits."""
        first = self._call("getProcessInfo", name)["pid"]

        def ready_and_alive() -> object:
            if not first or self._call("getProcessInfo", name)["pid"] != first:
                log = self.folder.log(name)
                raise OpsError(f"{name} exited. The end of {log}:\n{last_lines(log.read_text('utf-8', 'replace'))}")
            return ready()

        wait_until(ready_and_alive, f"{name} to be ready; see {self.folder.log(name)}", _PATIENCE_SECONDS)

    def shut_down(self) -> None:
        """Leave no process: supervisor stops its own, and any that outlived an earlier one are stopped here."""
        self._end([NAME], signal.SIGTERM)
        self._end([name for name in self.processes() if name != "postgres"], signal.SIGTERM)
        self._end(["postgres"], signal.SIGINT)
        for program in self.folder.path.glob("services/*.conf"):
            program.unlink()

    def _end(self, names: Sequence[str], how: signal.Signals) -> None:
        for name, process in self.processes().items():
            if name in names:
                with suppress(ProcessLookupError):
                    os.kill(process.pid, how)
        wait_until(lambda: self.processes().keys().isdisjoint(names), f"{', '.join(names)} to stop", _PATIENCE_SECONDS)

    def _install(self, service: Service) -> None:
        write_tree(self.folder.path, dict(service.files))
        write_whole(self.folder.path / "services" / f"{service.name}.json", service.launch_file(), 0o600)

    def _call(self, method: str, *arguments: object) -> Any:
        url = f"http://ops:{self.folder.secret('supervisor-password')}@{LOOPBACK}:{self.port}/RPC2"
        try:
            with xmlrpc.client.ServerProxy(url) as proxy:
                return getattr(proxy.supervisor, method)(*arguments)
        except OSError as error:
            raise Unreachable(f"supervisor does not answer on port {self.port}: {error.strerror}") from None
        except xmlrpc.client.ProtocolError as error:
            raise OpsError(f"port {self.port} is not this cluster's supervisor: {error.errmsg}") from None
        except xmlrpc.client.Fault as fault:
            raise OpsError(f"supervisor refused {method}: {fault.faultString}") from None

    def _config(self) -> str:
        # A port, not a Unix socket, whose path could not be longer than about 100 bytes.
        return f"""\
[supervisord]
logfile = logs/{NAME}.log
pidfile = run/{NAME}.pid
childlogdir = logs
user = {os.geteuid()}

[inet_http_server]
port = {LOOPBACK}:{self.port}
username = ops
password = {self.folder.ensure_secret("supervisor-password")}

[rpcinterface:supervisor]
supervisor.rpcinterface_factory = supervisor.rpcinterface:make_main_rpcinterface

[include]
files = ../services/*.conf
"""


def _program(service: Service) -> str:
    # Supervisor stops higher priorities first: the database must outlast its clients, and its archive the database.
    priority = {"backup-archiver": 1, "postgres": 2}.get(service.name, 3)
    return f"""\
[program:{service.name}]
command = {" ".join(_LAUNCH)} {service.name}
priority = {priority}
autostart = false
autorestart = true
startretries = 1000000
stopsignal = {service.stop_signal}
stopwaitsecs = {service.stop_seconds}
killasgroup = true
redirect_stderr = true
stdout_logfile = logs/{service.name}.log
stdout_logfile_maxbytes = 20MB
stdout_logfile_backups = 3
"""
