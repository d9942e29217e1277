"""Holds a restored database to what its backup recorded."""

from collections.abc import Mapping

from temporal_ops.core.backup.records import Identity, Manifest
from temporal_smoke.results import Result, Status

GROUP = "backup"


def judge_identity(backup: Manifest, found: Identity) -> Result:
    recorded = backup.identity
    if differences := [
        f"{key} is {value}, not {getattr(recorded, key)}" for key, value in found if (key, value) not in recorded
    ]:
        return Result(GROUP, "identity", Status.FAILED, "; ".join(differences), 0)
    schemas = " and ".join(found.schemas.values())
    return Result(GROUP, "identity", Status.PASSED, f"{found.cluster_id}, {found.shards} shards, schemas {schemas}", 0)


def judge_rows(backup: Manifest, found: Mapping[str, int]) -> Result:
    if not backup.rows:
        return Result(GROUP, "counts", Status.SKIPPED, "none were recorded when it was taken", 0)
    wrong = [
        f"{table} has {found[table]} rows, not {' to '.join(map(str, sorted(set(counted))))}"
        for table, counted in backup.rows.items()
        if not min(counted) - _slack(backup, counted) <= found[table] <= max(counted) + _slack(backup, counted)
    ]
    if wrong:
        return Result(GROUP, "counts", Status.FAILED, "; ".join(wrong), 0)
    return Result(GROUP, "counts", Status.PASSED, ", ".join(f"{count} {table}" for table, count in found.items()), 0)


def _slack(backup: Manifest, counted: tuple[int, int]) -> int:
    """A physical backup ends between its two counts, while rows both come and go. A dump is counted in its snapshot."""
    return max(counted) // 100 + abs(counted[0] - counted[1]) if backup.wal else 0
