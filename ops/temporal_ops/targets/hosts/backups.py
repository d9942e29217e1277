"""The hosts' side of backups. The agent beside the database does the work."""

from collections.abc import Callable
from dataclasses import dataclass

from temporal_ops.core.backup.points import Point
from temporal_ops.spec.secrets import SecretRef


@dataclass(frozen=True)
class HostsBackups:
    play: Callable[..., None]
    """Runs a playbook, with any more variables."""

    def read_secret(self, reference: SecretRef) -> str:
        return reference.read()

    def take(self, *, if_due: bool) -> None:
        self.play("backup", temporal_only_if_due=if_due)

    def restore(self, point: Point) -> None:
        self.play("restore", temporal_restore_arguments=point.agent_arguments())

    def discard_replaced(self) -> None:
        self.play("discard_replaced")
