"""The collection as a plain Ansible user meets it, with no host."""

import os
import shutil

from temporal_ops import assets
from temporal_ops.adapters import command
from tests.hosts.support import BIN


def environment(home):
    return {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "ANSIBLE_HOME": str(home), "LC_ALL": "C.UTF-8"}


def test_it_installs_with_galaxy_and_passes_the_production_lint(tmp_path):
    env = environment(tmp_path / "home")
    source = shutil.copytree(assets.bundle() / "ansible", tmp_path / "source")
    command.run([BIN / "ansible-galaxy", "collection", "install", "--offline", source], env=env)
    assert "temporal_cluster" in command.run(
        [BIN / "ansible-doc", "-t", "role", "temporal_ops.hosts.temporal"], env=env
    )
    command.run([BIN / "ansible-lint", "--profile", "production", "--nocolor"], cwd=source, env=env)
