"""The exporter: its sources, and how often each is read."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from prometheus_client.metrics_core import Metric as Family

from temporal_ops import terminal
from temporal_ops.adapters import certificates
from temporal_ops.errors import OpsError, Refused, Unreachable
from temporal_ops.exporter import samples, service
from temporal_ops.flows import backup_metrics
from temporal_ops.flows.watch import Watcher, read_database_health

log = logging.getLogger(__name__)

# Statistics, certificates and backups change slowly, so they are read once in this many sweeps.
_DATABASE_EVERY, _SLOW_EVERY = 3, 12


@dataclass
class Exporter:
    watcher: Watcher
    interval: float
    max_queues: int
    max_tenants: int
    certificate_files: Sequence[Path]
    _blind_spots: Sequence[str] = ()

    async def serve(self, listen: str) -> None:
        # Bad settings end the exporter at once. An outage does not: it is what the exporter is there to report.
        _ = self.watcher.database
        try:
            certificates.of_files(self.certificate_files)
        except (OpsError, OSError) as error:
            raise Refused(f"--certificate: {error}") from None
        with suppress(Unreachable, TimeoutError):
            await asyncio.wait_for(self.watcher.connect(), 5)
        sources = [
            service.Source("temporal", self._queues, self.interval),
            service.Source("database", self._database, _DATABASE_EVERY * self.interval),
            service.Source("certificates", self._certificates, _SLOW_EVERY * self.interval),
            service.Source("backups", self._backups, _SLOW_EVERY * self.interval),
        ]
        await service.serve(listen, sources)

    async def _queues(self) -> list[Family]:
        report = await self.watcher.sweep()
        for sentence in report.blind_spots:
            if sentence not in self._blind_spots:
                log.warning("%s", terminal.printable(sentence))
        self._blind_spots = report.blind_spots
        return samples.families(samples.of_report(report, self.max_queues, self.max_tenants))

    async def _database(self) -> list[Family] | None:
        if not (login := self.watcher.database):
            return None
        return samples.families(samples.of_database(await asyncio.to_thread(read_database_health, login)))

    async def _backups(self) -> list[Family] | None:
        spec = self.watcher.access.spec if self.watcher.access else None
        return await asyncio.to_thread(list, backup_metrics.samples(spec)) or None

    async def _certificates(self) -> list[Family] | None:
        expiries = certificates.of_files(self.certificate_files)
        if access := self.watcher.access:
            expiries |= await asyncio.to_thread(certificates.of_connection, access.options)
        return samples.families(samples.of_certificates(expiries)) or None
