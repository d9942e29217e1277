"""A real Docker engine inside a sealed box."""

import os
from contextlib import contextmanager
from pathlib import Path

from temporal_ops.adapters.command import CommandFailed
from temporal_ops.adapters.waiting import wait_until
from tests.rigs.box import require, sealed_box

# Debian's own client. A newer one that comes first on PATH may lack a builder for this engine.
CLIENT = Path("/usr/bin/docker")
BRIDGE_ADDRESS = "10.201.0.1"


@contextmanager
def sealed_docker():
    """Yields the box, and the environment that points clients at its engine."""
    require(dockerd="docker.io", iptables="iptables")
    with sealed_box("docker") as box:
        host = f"unix://{box.folder}/docker.sock"
        places = ["--data-root", box.folder / "docker", "--exec-root", "/run/docker", "--host", host]
        # With only a loopback resolver in the box, Docker would hand its containers public ones.
        box.spawn("dockerd", "dockerd", *places, "--bip", f"{BRIDGE_ADDRESS}/24", "--dns", BRIDGE_ADDRESS)
        environment = {
            "DOCKER_HOST": host,
            "PATH": f"{CLIENT.parent}{os.pathsep}{os.environ['PATH']}",
            "TESTCONTAINERS_RYUK_DISABLED": "true",
            "TESTCONTAINERS_HOST_OVERRIDE": "127.0.0.1",
            "TESTCONTAINERS_CONNECTION_MODE": "docker_host",
        }

        def answers():
            try:
                return box.run(CLIENT, "info", env=environment)
            except CommandFailed:
                return False

        wait_until(answers, "Docker", 180)
        yield box, environment
