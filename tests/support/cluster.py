"""A real local cluster, driven through the command line as a user would."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import filelock
import yaml
from temporalio.client import Client

from temporal_ops.adapters.cache import cache_root
from temporal_ops.errors import Refused
from temporal_ops.flows.check import load_spec
from temporal_ops.spec.local import PORTS_PER_CLUSTER
from temporal_ops.targets.local.ports import check_free
from temporal_ops.targets.local.target import LocalTarget

COMMAND = str(Path(sys.executable).with_name("temporal-ops"))


def cli(*arguments, cwd=None, env=None, expect=0, timeout=850):
    """Run temporal-ops and assert its exit code, unless `expect` is None."""
    done = subprocess.run(
        [COMMAND, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert expect in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


@contextmanager
def port_block():
    """The first of 50 free ports, reserved against other test runs on this machine."""
    for port in range(20000, 30000, PORTS_PER_CLUSTER):
        try:
            reservation = filelock.FileLock(cache_root() / "test-ports" / str(port)).acquire(blocking=False)
        except filelock.Timeout:
            continue
        with reservation:
            try:
                for offset in range(PORTS_PER_CLUSTER):
                    check_free(port + offset, "a test")
            except Refused:
                continue
            yield port
            return
    raise AssertionError("no free ports")


def merged(base, changes):
    """Mappings merge, anything else replaces, and None removes."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    result = {**base, **{key: merged(base.get(key), value) for key, value in changes.items()}}
    return {key: value for key, value in result.items() if value is not None}


class Cluster:
    """Lean by default: few shards, no UI, no monitoring, and a short drain."""

    def __init__(self, folder, port, **spec):
        self.file = folder / "cluster.yaml"
        self.folder = folder / ".temporal-ops" / "test"
        self.port = port
        self.address = f"127.0.0.1:{port}"
        self.env = {}
        self.document = {
            "name": "test",
            "target": {"local": {"port": port, "monitoring": False}},
            "cluster": {"shards": 4, "ui": False},
            "dynamicConfig": {"frontend.shutdownDrainDuration": [{"value": "1s"}]},
        }
        self.edit(**spec)

    def edit(self, **changes):
        """Change the spec file without applying it."""
        self.document = merged(self.document, changes)
        self.file.write_text(yaml.safe_dump(self.document, allow_unicode=True, sort_keys=False))
        return self

    def run(self, *arguments, expect=0, **options):
        return cli(*arguments, "-f", self.file, env=self.env, expect=expect, **options)

    def json(self, *arguments, expect=0):
        return json.loads(self.run(*arguments, "--json", expect=expect).stdout)

    def apply(self, **changes):
        self.edit(**changes).run("apply", "--yes")
        return self

    @property
    def spec(self):
        return load_spec(self.file)

    @property
    def target(self):
        return LocalTarget(self.spec)

    @property
    def database(self):
        """The login of Temporal's own role, for `adapters.postgres.connect`."""
        with self.target.connect() as endpoints:
            return endpoints.database

    async def client(self, namespace="default"):
        return await Client.connect(self.address, namespace=namespace)

    def pids(self):
        return {name: process.pid for name, process in self.target.supervisor.processes().items()}


@contextmanager
def local_cluster(folder, **spec):
    """A cluster that is not yet applied, and is stopped and deleted afterwards whatever its spec has become."""
    with port_block() as port:
        cluster = Cluster(folder, port, **spec)
        target = LocalTarget(load_spec(Cluster(folder, port).file))
        cluster.edit()
        try:
            yield cluster
        finally:
            target.supervisor.shut_down()
            target.folder.delete()
