"""The exporter's samples about backups, read from the store itself."""

import os
from collections.abc import Iterator

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily

from temporal_ops.adapters.backup import catalog
from temporal_ops.adapters.backup.agent import read_config
from temporal_ops.adapters.backup.store import Store, open_store
from temporal_ops.core.backup import config, points, retention
from temporal_ops.flows.backup import store_of
from temporal_ops.spec.model import Spec

HELP = {
    "due_timestamp_seconds": "When the next backup is or was due; 0 if there is none yet.",
    "finished_timestamp_seconds": "When the newest complete backup ended.",
    "size_bytes": "Size of the newest backup in the store.",
    "duration_seconds": "How long the newest backup took.",
    "recoverable_timestamp_seconds": "The latest instant that the archived WAL recovers to.",
    "verified_timestamp_seconds": "When a backup last passed verification.",
    "verification_failed": "1 if the newest backup that verification was tried on failed it.",
    "recovery_seconds": "From restore to serving, in the last verification that passed.",
}


def samples(spec: Spec | None) -> Iterator[Metric]:
    if spec and spec.backup:
        opened = store_of(spec)
    elif spec is None and os.environ.get(config.VARIABLE):
        opened = open_store(read_config().backup, {})
    else:
        return
    with opened as store:
        values = dict(_values(store))
    for name, value in values.items():
        yield GaugeMetricFamily(f"temporal_ops_backup_{name}", HELP[name], value)


def _values(store: Store) -> Iterator[tuple[str, float]]:
    newest = catalog.newest(store)
    yield (
        "due_timestamp_seconds",
        retention.next_run(store.settings.schedule, newest.started).timestamp() if newest else 0,
    )
    if newest:
        yield "finished_timestamp_seconds", newest.finished.timestamp()
        yield "size_bytes", newest.size
        if (chain := catalog.chain_of(store, newest)) and chain.consistent:
            yield "recoverable_timestamp_seconds", points.reach(newest, chain).timestamp()
        if newest.seconds:
            yield "duration_seconds", newest.seconds
    if verifications := catalog.verifications(store):
        yield "verification_failed", bool(max(verifications, key=lambda each: each.backup).failure)
    if passed := [verification for verification in verifications if not verification.failure]:
        yield "verified_timestamp_seconds", passed[-1].time.timestamp()
        yield "recovery_seconds", passed[-1].recovery_seconds or 0
