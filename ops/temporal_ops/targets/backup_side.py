"""What a target adds for backups. The store, the catalog, verification and dumps are written once, above this."""

from typing import Protocol

from temporal_ops.core.backup.points import Point
from temporal_ops.spec.secrets import SecretRef


class BackupSide(Protocol):
    """With an external database, only `read_secret` is used."""

    def read_secret(self, reference: SecretRef) -> str:
        """The value, on the machine that runs the command."""

    def take(self, *, if_due: bool) -> None:
        """Run `backup-agent create` beside the running database, and wait for it."""

    def restore(self, point: Point) -> None:
        """Run `backup-agent restore` on the stopped database's disk, making that and the passwords if need be."""

    def discard_replaced(self) -> None:
        """Run `backup-agent discard` on the database's disk."""
