"""Proves a backup: a real server, on a sealed copy, finishes a workflow that was open in it."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import psycopg
from temporalio.service import RPCError

from temporal_ops import terminal
from temporal_ops.adapters import server
from temporal_ops.adapters.backup import catalog, census, witness
from temporal_ops.adapters.backup.store import Store, StoreUnreachable
from temporal_ops.core.backup import findings, points
from temporal_ops.core.backup.records import Verification
from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.core.report import Report
from temporal_ops.errors import OpsError, Refused
from temporal_ops.flows import smoke
from temporal_ops.flows.access import open_spec
from temporal_ops.flows.sealed import scratch_spec, start_copy
from temporal_ops.spec.model import Spec
from temporal_ops.targets.local.target import LocalTarget
from temporal_smoke.results import Result, Status


@dataclass(frozen=True)
class Outcome:
    verification: Verification
    report: Report


async def verify(
    spec: Spec, store: Store, backup_id: str | None = None, *, quick: bool = False, scratch: Path | None = None
) -> Outcome:
    """With no id: the newest backup, and all the WAL after it. The outcome is written to the store."""
    point = points.choose(catalog.backups(store), backup_id, None, datetime.now(UTC))
    backup = point.backup
    began = time.monotonic()
    results: list[Result] = []
    recovery_seconds = None

    def inspect(admin: DatabaseLogin) -> None:
        results.append(findings.judge_identity(backup, census.identity(admin)))
        results.append(findings.judge_rows(backup, census.rows(admin)))

    def note(name: str, status: Status, detail: str, since: float) -> None:
        results.append(Result(findings.GROUP, name, status, detail, time.monotonic() - since))

    with scratch_spec(spec, "verify", scratch) as local:
        # A server that cannot be had is no fault of the backup's.
        server.server_folder(backup.version, LocalTarget(local).settings.server)
        step, since = "restore", time.monotonic()
        try:
            copy = start_copy(local, store, point, inspect)
            recovery_seconds = copy.seconds
            note(step, Status.PASSED, f"{point}: serving after {copy.seconds:.1f} s", since)
            async with open_spec(copy.spec) as access:
                step, since = "open workflow", time.monotonic()
                note(step, Status.PASSED, await witness.finish(access.client), since)
                step, since = "smoke", time.monotonic()
                with terminal.working("Running the smoke checks on the copy"):
                    results += (await smoke.run(access.client, None, quick=quick, without=smoke.SEALED)).results
        except (Refused, StoreUnreachable):
            # This machine could not try, which says nothing about the backup.
            raise
        except (OpsError, RPCError, psycopg.Error) as error:
            note(step, Status.FAILED, str(error), since)
    report = Report(f"backup {backup.id}", results, time.monotonic() - began)
    failure = "; ".join(f"{result.name}: {result.detail}" for result in report.failures) or None
    verification = Verification(
        backup=backup.id, time=datetime.now(UTC), failure=failure, recovery_seconds=recovery_seconds
    )
    catalog.add(store, verification)
    return Outcome(verification, report)
