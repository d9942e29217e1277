"""The facts of one release, read from its module."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from temporal_ops.adapters import go
from temporal_ops.core.releases import numbers_of

SERVER = "go.temporal.io/server"
SDK = "go.temporal.io/sdk"
# A module of its own that adds keys to the server.
WORKER_CONTROLLER = "go.temporal.io/auto-scaled-workers"

_STORES = {"main": "temporal", "visibility": "visibility"}
_REWRITE = re.compile(r"ALTER\s+TABLE\s+(\w+)[^;]*?(?:\bSTORED\b|\bALTER\s+COLUMN\s+\w+\s+TYPE\b)", re.IGNORECASE)
_BLOCKING_INDEX = re.compile(r"CREATE\s+(?:UNIQUE\s+)?INDEX\s+(?!CONCURRENTLY)[^;]*?\bON\s+(\w+)", re.IGNORECASE)


def download(module: str, version: str) -> tuple[Path, str]:
    """The module's folder and hash."""
    found = json.loads(go.run(["mod", "download", "-json", f"{module}@{version}"], cwd=Path(__file__).parent))
    return Path(found["Dir"]), found["Sum"]


def read_settings(server: Path, companions: tuple[str, ...]) -> dict[str, dict[str, Any]]:
    required = dict(re.findall(r"^\t(\S+) (v\S+)", (server / "go.mod").read_text(), re.MULTILINE))
    folders = {SERVER: server} | {name: download(name, required[name])[0] for name in companions if name in required}
    reader = Path(__file__).with_name("settings.go")
    goroot = go.run(["env", "GOROOT"]).strip()
    arguments = [f"{module}={folder}" for module, folder in folders.items()]
    settings: dict[str, dict[str, Any]] = json.loads(
        go.run(["run", *go.BUILD_FLAGS, reader, goroot, *arguments], cwd=reader.parent)
    )
    for setting in settings.values():
        if setting["scope"] == "TaskType":
            setting["taskTypes"] = _history_task_types(server)
    return settings


def _history_task_types(server: Path) -> list[str]:
    enums = (server / "api/enums/v1/task.go-helpers.pb.go").read_text()
    return re.findall(r'"(\w+)": +[1-9]', enums.split("TaskType_shorthandValue")[1].partition("\t}")[0])


def read_schemas(server: Path) -> dict[str, Any]:
    """Each store's schema version, and those of its migrations that lock a table for long."""
    schemas = {}
    for store, folder in _STORES.items():
        steps = {step.name[1:]: step for step in (server / "schema/postgresql/v12" / folder / "versioned").iterdir()}
        versions = sorted(steps, key=numbers_of)
        costs = {version: dict(_costs(steps[version])) for version in versions}
        schemas[store] = {"version": versions[-1], "costs": {version: cost for version, cost in costs.items() if cost}}
    return schemas


def _costs(step: Path) -> Iterator[tuple[str, dict[str, int]]]:
    files = json.loads((step / "manifest.json").read_text())["SchemaUpdateCqlFiles"]
    sql = re.sub(r"--.*", "", "\n".join((step / name).read_text() for name in files))
    created = re.findall(r"CREATE\s+TABLE\s+(\w+)", sql, re.IGNORECASE)
    for kind, pattern in (("rewrites", _REWRITE), ("blockingIndexes", _BLOCKING_INDEX)):
        if tables := [table for table in pattern.findall(sql) if table not in created]:
            yield kind, {table: tables.count(table) for table in tables}
