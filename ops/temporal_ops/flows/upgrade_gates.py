"""The user's own gates: replay, and commands."""

import asyncio
import os
import shutil
import signal
import tempfile
from contextlib import chdir, suppress
from pathlib import Path

from temporal_ops.adapters.command import CommandFailed, last_lines
from temporal_ops.core.report import Report
from temporal_ops.core.upgrade_path import Hop
from temporal_ops.errors import OpsError, Refused
from temporal_ops.flows import replay
from temporal_ops.flows.access import open_spec
from temporal_ops.flows.lifecycle import client_variables
from temporal_ops.spec.base import format_duration
from temporal_ops.spec.model import Spec
from temporal_ops.spec.upgrade import Gate, Replay
from temporal_ops.targets.choose import target_for
from temporal_smoke.replay.application import Application
from temporal_smoke.site import derive


def refuse_missing_programs(spec: Spec) -> None:
    """A typo should not cost a roll and a rollback."""
    for gate in spec.upgrade.gates:
        program = gate.run[0]
        if not shutil.which(spec.folder.absolute() / program if os.sep in program else program):
            raise Refused(
                f"gate {gate.name!r} runs {program}, which is missing or not executable; "
                "name a program on PATH, or a path from the spec's folder such as ./check.sh"
            )


async def run_replay(code: Replay, cluster: Spec, folder: Path) -> Report:
    application = Application(tuple(code.workflows), code.converter)
    async with open_spec(cluster) as access:
        client = derive(access.client, namespace=code.namespace)
        with chdir(folder):
            return await replay.from_cluster(application, client, replay.Sampling(code.sample), jobs=2)


async def run_gate(gate: Gate, cluster: Spec, hop: Hop, folder: Path) -> str:
    # The operator's own Temporal settings may name another cluster, and a rehearsal must never reach that.
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("TEMPORAL_") or name.startswith("TEMPORAL_OPS_")
    }
    own = {"TEMPORAL_CONFIG_FILE": os.devnull, "TEMPORAL_OPS_FROM": hop.old, "TEMPORAL_OPS_TO": hop.new}
    if cluster.cluster.jwt and (key := os.environ.get("TEMPORAL_API_KEY")):
        own["TEMPORAL_API_KEY"] = key
    with target_for(cluster).connect() as endpoints, tempfile.TemporaryFile("w+", errors="replace") as log:
        process = await asyncio.create_subprocess_exec(
            *gate.run,
            cwd=folder,
            env=inherited | own | client_variables(cluster, endpoints),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), gate.timeout.total_seconds())
            code = process.returncode
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
        log.seek(0)
        output = log.read()
    if key := own.get("TEMPORAL_API_KEY"):
        output = output.replace(key, "***")
    if code is None:
        raise OpsError(f"{gate.run[0]} did not end within {format_duration(gate.timeout)}:\n{last_lines(output)}")
    if code:
        raise CommandFailed(gate.run[0], code, output)
    return f"{gate.run[0]} exited 0"
