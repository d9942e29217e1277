"""With TEMPORAL_OPS_TEST_PULL=1: your own Docker and the official images. Otherwise a sealed one and stand-ins."""

import os
import shutil
from dataclasses import dataclass

import pytest

from temporal_ops.adapters import command, conda
from temporal_ops.spec.cluster import DEFAULT_VERSION
from tests.rigs import images
from tests.rigs.docker import CLIENT, sealed_docker

TOOLKIT = "localhost/temporal-ops:containers"


@dataclass(frozen=True)
class Engine:
    registry: str
    toolkit: str = TOOLKIT


def build_toolkit(context, *settings, env=None):
    command.run([conda.TASK.path("task"), "image", f"IMAGE={TOOLKIT}", *settings], cwd=context, env=env)


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    if os.environ.get("TEMPORAL_OPS_TEST_PULL"):
        build_toolkit(images.REPOSITORY)
        yield Engine("docker.io")
        return
    context = tmp_path_factory.mktemp("context") / "source"
    shutil.copytree(
        images.REPOSITORY, context, ignore=shutil.ignore_patterns(".venv", ".git", ".*_cache", ".temporal-ops")
    )
    shutil.copytree(images.wheelhouse(), context / "wheelhouse", dirs_exist_ok=True)
    with sealed_docker() as (box, environment), pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        fetched = [*images.backup_layers()[0], images.older_postgres_layer()]
        base = images.Image(f"{images.REGISTRY}/base:1", [*images.debian().layers, *fetched])
        images.load([base, images.postgres(), *images.temporal(DEFAULT_VERSION)], [CLIENT, "load"])
        build_toolkit(
            context, f"BASE_IMAGE={base.name}", f"OLDER_POSTGRES={images.OLDER_POSTGRES}", env={"PIP_NO_INDEX": "1"}
        )
        with box.network():
            yield Engine(images.REGISTRY)
