"""Builds programs from their Go modules."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from temporal_ops.adapters import command, conda
from temporal_ops.adapters.cache import cache_root
from temporal_ops.errors import OpsError

TOOLCHAIN = "go1.27.3"
# The same flags for every program, so that they share one build cache.
BUILD_FLAGS = ("-trimpath", "-ldflags", "-s -w")


def run(arguments: Sequence[str | Path], *, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> str:
    home = cache_root() / "go"
    settings = {
        # `+auto` lets a module that needs a newer Go fetch it.
        "GOTOOLCHAIN": f"{TOOLCHAIN}+auto",
        "GOROOT": "",
        "CGO_ENABLED": "0",
        "GOFLAGS": "-modcacherw",
        "GOPATH": str(home),
        "GOMODCACHE": str(home / "mod"),
        "GOCACHE": str(home / "build"),
    }
    return command.run([conda.GO.path("go"), *arguments], cwd=cwd, env={**settings, **(env or {})})


def install(folder: Path, packages: Mapping[str, str], version: str, module_hash: str | None, tags: str = "") -> None:
    """Build packages of one module into `folder`, each under the name that it maps to.

    Go checks every module against its public checksum database; `module_hash` also pins the main one.
    """
    targets = [f"{package}@{version}" for package in packages]
    run(["install", *BUILD_FLAGS, "-tags", tags, *targets], cwd=folder, env={"GOBIN": str(folder)})
    for package, name in packages.items():
        binary = (folder / Path(package).name).rename(folder / name)
        built_from = re.findall(r"^\tmod\t\S+\t\S+\t(\S+)$", run(["version", "-m", binary], cwd=folder), re.MULTILINE)
        if module_hash and built_from != [module_hash]:
            raise OpsError(f"{package}@{version} has hash {built_from}, not the pinned {module_hash}; it was discarded")
