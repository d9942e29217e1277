"""What a host has of a Temporal cluster, read in one round trip."""

DOCUMENTATION = """
module: host_state
short_description: Read what a host has of a Temporal cluster
description:
  - Sets the fact C(temporal_host), which holds no secret.
  - Can also record that the host now matches its settings, so that later drift shows without a whole play.
author: temporal-ops
options:
  converged:
    description: The settings to record, together with a checksum of every managed file.
    type: dict
"""

EXAMPLES = """
- name: Read the host's state
  temporal_ops.hosts.host_state:
"""

import hashlib
import json
import os
import platform
import shlex
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

CONFIG = Path("/etc/temporal")
UNITS = Path("/etc/systemd/system")
PROGRAMS = Path("/opt/temporal")
STARTED_WITH = Path("/run/temporal-started")
RECORD = CONFIG / "converged.json"
DYNAMIC_CONFIG = CONFIG / "server/dynamic-config.yaml"
# Holds a copy of the dynamic config, which changes without a whole play.
BACKUP_CONFIG = CONFIG / "backup.json"


def read(path: Path) -> str | None:
    return path.read_text("utf-8", "replace") if path.is_file() else None


def read_json(path: Path) -> dict | None:
    return json.loads(read(path) or "null")


def checksums() -> dict[str, str]:
    managed = [*CONFIG.rglob("*"), *UNITS.glob("temporal-*")]
    return {
        str(path): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in managed
        if path.is_file() and path not in (RECORD, DYNAMIC_CONFIG, BACKUP_CONFIG)
    }


def properties(module: AnsibleModule, unit: str) -> dict[str, str]:
    arguments = ["systemctl", "show", "--property=SubState,MainPID,UnitFileState,Result", unit]
    return dict(line.split("=", 1) for line in module.run_command(arguments, check_rc=True)[1].splitlines())


def unit_state(module: AnsibleModule, unit: str) -> dict:
    own = properties(module, unit)
    common = {"state": own["SubState"], "enabled": own["UnitFileState"] == "enabled"}
    if unit.endswith(".timer"):
        service = properties(module, unit.removesuffix(".timer"))
        return {**common, "pid": int(service["MainPID"]), "current": True, "lastResult": service["Result"]}
    current = module.run_command(["sha256sum", "--check", str(STARTED_WITH / unit)])[0] == 0
    return {**common, "pid": int(own["MainPID"]), "current": current}


def unit_names() -> list[str]:
    """A service that has a timer is started and stopped through it."""
    timers = [path.with_suffix(".timer") for path in sorted(UNITS.glob("temporal-*.service"))]
    return [timer.name if timer.exists() else timer.stem for timer in timers]


def server_settings(pid: int) -> dict | None:
    """What the server runs with; for a stopped one, what it would start with."""
    running = (read(Path(f"/proc/{pid}/environ")) or "").split("\0")
    stored = shlex.split(read(CONFIG / "server/server.env") or "", comments=True)
    environment = dict(entry.split("=", 1) for entry in [*stored, *running] if "=" in entry)
    if "TEMPORAL_OPS_CLUSTER" not in environment:
        return None
    return {part: json.loads(environment[f"TEMPORAL_OPS_{part.upper()}"]) for part in ("cluster", "wiring")}


def addresses(module: AnsibleModule) -> dict:
    def ip(*arguments: str) -> list:
        return json.loads(module.run_command(["ip", "-json", *arguments], check_rc=True)[1])

    links = {link["ifname"]: link["addr_info"] for link in ip("address")}
    routed = [links.get(route.get("dev"), []) for route in ip("route", "show", "default")]
    preferred = [each["local"] for link in routed for each in link if each["scope"] == "global"]
    return {
        "addresses": [each["local"] for link in links.values() for each in link],
        "defaultAddress": next(iter(preferred), None),
    }


def state(module: AnsibleModule) -> dict:
    units = {name: unit_state(module, name) for name in unit_names()}
    record = read_json(RECORD) or {}
    recorded, present = record.get("files", {}), checksums()
    release = platform.freedesktop_os_release()
    return {
        "system": release["ID"],
        "codename": release.get("VERSION_CODENAME", ""),
        "python": platform.python_version(),
        "architecture": platform.machine(),
        "memoryMb": os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2**20,
        **addresses(module),
        "identity": read_json(CONFIG / "identity.json"),
        "converged": record.get("settings"),
        "alteredFiles": sorted(path for path in recorded if recorded[path] != present.get(path)),
        "programs": {str(marker.parent): read(marker) for marker in PROGRAMS.glob("*/.complete")},
        "units": units,
        "server": server_settings(units.get("temporal-server", {}).get("pid", 0)),
        "dynamicConfig": read(DYNAMIC_CONFIG),
        "hasDatabase": Path("/var/lib/temporal-postgres/data/PG_VERSION").exists(),
        "hasEtcdData": Path("/var/lib/temporal-etcd/member").exists(),
    }


def record(module: AnsibleModule, settings: dict) -> bool:
    wanted = {"format": 1, "settings": settings, "files": checksums()}
    changed = read_json(RECORD) != wanted
    if changed and not module.check_mode:
        draft = Path(module.tmpdir, RECORD.name)
        draft.write_text(json.dumps(wanted, indent=2))
        # Checksums of files that hold passwords are for root alone.
        os.umask(0o077)
        module.atomic_move(str(draft), str(RECORD))
    return changed


def main() -> None:
    module = AnsibleModule({"converged": {"type": "dict"}}, supports_check_mode=True)
    if module.params["converged"]:
        module.exit_json(changed=record(module, module.params["converged"]))
    module.exit_json(ansible_facts={"temporal_host": state(module)})


if __name__ == "__main__":
    main()
