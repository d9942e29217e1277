"""The baseline: the official chart's settings with its PostgreSQL example, on the same binaries as ours."""

from dataclasses import replace

from temporal_ops.core import defaults
from temporal_ops.core.steps import Converge
from temporal_ops.targets.local.target import LocalTarget

SPEC = {"cluster": {"shards": 512, "pools": {"main": 20, "visibility": 20}, "visibilityIndexes": "stock"}}
_TUNED = tuple(f"--{key}=" for key in defaults.POSTGRES_SETTINGS)


class StockTarget(LocalTarget):
    def start(self):
        self.perform(Converge("the baseline", {}))

    def _database_services(self):
        return [
            replace(service, argv=tuple(part for part in service.argv if not str(part).startswith(_TUNED)))
            for service in super()._database_services()
        ]

    def _server_services(self):
        return [
            replace(
                service,
                env={key: value for key, value in service.env.items() if not key.startswith("GO")},
                files={path: text.replace("postgres12_pgx", "postgres12") for path, text in service.files.items()},
            )
            for service in super()._server_services()
        ]
