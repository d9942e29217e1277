"""The package, installed outside the checkout with nothing else, brings a cluster up."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from temporal_ops import assets
from temporal_ops.adapters import conda, server
from temporal_ops.adapters.cache import cache_root
from temporal_ops.spec.cluster import DEFAULT_VERSION
from temporal_ops.targets.local import monitoring
from tests.support.cluster import port_block

SYSTEM_PYTHON = "/usr/bin/python3"
NOBODY = 65534


def run(*arguments, **options):
    done = subprocess.run(arguments, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def home():
    # Not tmp_path, which only its owner may enter.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


def bring_up(home, user=None):
    """From the cache that this machine has already, with only the system on PATH."""
    conda.POSTGRES.path("postgres"), server.server_folder(DEFAULT_VERSION), server.ui_binary()
    monitoring.PROGRAM.path("prometheus")
    project = home / "project"
    project.mkdir()
    if user:
        shutil.chown(project, user, user)
    env = {"PATH": os.defpath, "HOME": str(project), "TEMPORAL_OPS_CACHE": str(cache_root())}

    def ops(*arguments):
        return run(home / "venv/bin/temporal-ops", *arguments, cwd=project, env=env, user=user, group=user)

    with port_block() as port:
        ops("init", "--port", str(port))
        try:
            assert f"Web UI:   http://127.0.0.1:{port + 1}" in ops("apply")
            ops("smoke", "--quick")
            assert "is healthy" in ops("status")
        finally:
            ops("down", "--delete-data", "--yes")


def test_from_a_wheel_as_an_ordinary_user(home):
    uv = Path(sys.executable).with_name("uv")
    run(uv, "build", "--system-certs", "--out-dir", home, assets.bundle())
    # Another user may be unable to reach the Python that runs the tests.
    user = NOBODY if os.geteuid() == 0 else None
    run(uv, "venv", "--python", SYSTEM_PYTHON if user else sys.executable, home / "venv")
    pins = ["--constraint", assets.bundle() / "constraints.txt"]
    run(uv, "pip", "install", "--system-certs", "--python", home / "venv", *pins, next(home.glob("*.whl")))
    assert list(home.glob("venv/lib/*/site-packages/temporal_ops/bundle/helm/temporal/Chart.yaml"))
    bring_up(home, user)


@pytest.mark.slow
def test_from_git_with_pip(home):
    run(sys.executable, "-m", "venv", home / "venv")
    run(home / "venv/bin/pip", "install", f"git+{assets.bundle().as_uri()}")
    bring_up(home)
