"""Runs the collection's playbooks."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from temporal_ops import assets, terminal
from temporal_ops.adapters.command import last_lines
from temporal_ops.errors import OpsError, Refused, Unreachable
from temporal_ops.targets.hosts.variables import to_ansible_yaml

COLLECTION = "temporal_ops.hosts"
_USUAL_COLLECTIONS = "~/.ansible/collections:/usr/share/ansible/collections"


@dataclass
class Outcome:
    reports: list[Any] = field(default_factory=list)
    unreachable: dict[str, str] = field(default_factory=dict)
    """Why, by host. Only a play that ignores such hosts ends well with any."""


def link_collection(folder: Path) -> None:
    """Make `folder` a collections path that holds ours."""
    link = folder.joinpath("ansible_collections", *COLLECTION.split("."))
    link.parent.mkdir(parents=True)
    link.symlink_to(assets.bundle() / "ansible")


def run(
    playbook: str, inventory: Path, variables: dict[str, Any], *, quiet: bool = False, locks: Sequence[int] = ()
) -> Outcome:
    """Ansible inherits `locks`, so that a play that outlives a killed command still keeps others out."""
    if not inventory.exists():
        raise Refused(f"there is no inventory {inventory}; write it, or correct target.hosts.inventory")
    with tempfile.TemporaryDirectory() as name, Path(name, "errors").open("w+") as errors:
        scratch = Path(name)
        link_collection(scratch)
        (scratch / "variables.yml").write_text(to_ansible_yaml(variables), "utf-8")
        with subprocess.Popen(
            [_program(), f"{COLLECTION}.{playbook}", "-i", inventory, "-e", f"@{scratch}/variables.yml"],
            # Where the user's own ansible.cfg is.
            cwd=inventory.parent,
            env=_environment(scratch),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            encoding="utf-8",
            pass_fds=locks,
        ) as ansible:
            assert ansible.stdout
            events = []
            for event in (json.loads(line) for line in ansible.stdout if line.startswith('{"event"')):
                events.append(event)
                if event["event"] == "play" and not quiet:
                    terminal.note(f"  {event['message']}")
        if ansible.returncode:
            errors.seek(0)
            raise _failure(events, errors.read())
    return Outcome(
        [event["message"] for event in events if event["event"] == "report"],
        {event["host"]: event["message"].strip() for event in events if event["event"] == "unreachable"},
    )


def _program() -> str:
    path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    if not (program := shutil.which("ansible-playbook", path=path)):
        raise Refused("the hosts target needs Ansible; install temporal-ops with its `hosts` extra")
    return program


def _environment(collections: Path) -> dict[str, str]:
    preferred = {"ANSIBLE_PIPELINING": "true", "ANSIBLE_FORKS": "20"}
    required = {
        "ANSIBLE_COLLECTIONS_PATH": f"{collections}:{os.environ.get('ANSIBLE_COLLECTIONS_PATH', _USUAL_COLLECTIONS)}",
        "ANSIBLE_STDOUT_CALLBACK": f"{COLLECTION}.events",
        "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "true",
        "LC_ALL": "C.UTF-8",
    }
    return {**preferred, **os.environ, **required}


def _failure(events: list[dict[str, Any]], errors: str) -> OpsError:
    def of_kind(kind: str) -> list[dict[str, Any]]:
        return [event for event in events if event["event"] == kind]

    if refused := of_kind("refused"):
        return Refused(refused[0]["message"].strip().removeprefix("error: "))
    if failed := of_kind("failed"):
        return OpsError("\n".join(f"on {e['host']}, `{e['task']}` failed:\n{last_lines(e['message'])}" for e in failed))
    if lost := of_kind("unreachable"):
        return Unreachable("\n".join(f"cannot reach {event['host']}: {event['message'].strip()}" for event in lost))
    # No play has begun, so it is the inventory or Ansible's own settings.
    error = OpsError if events else Refused
    return error(f"ansible-playbook failed:\n{last_lines(errors)}")
