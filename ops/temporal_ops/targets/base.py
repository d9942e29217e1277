"""What every target provides. Namespaces, smoke and the order of changes are written once, above this."""

from contextlib import AbstractContextManager
from typing import Protocol

from temporal_ops.core.dynamic_config import DynamicConfig
from temporal_ops.core.endpoints import Endpoints
from temporal_ops.core.observed import Deployment
from temporal_ops.core.steps import TargetStep
from temporal_ops.targets.backup_side import BackupSide


class Target(Protocol):
    """Built from a spec, without I/O."""

    @property
    def backups(self) -> BackupSide: ...

    def render(self, dynamic_config: DynamicConfig) -> dict[str, str]:
        """The target's native input, by relative path. Holds no secret."""

    def observe(self) -> Deployment:
        """Changes nothing."""

    def perform(self, step: TargetStep) -> None:
        """Do one step. Safe to repeat, also after being killed half way."""

    def connect(self) -> AbstractContextManager[Endpoints]:
        """Addresses that this machine can reach while the context is open. Raises Unreachable if there are none."""

    def lock(self) -> AbstractContextManager[object]:
        """Held while changing the cluster. Raises Refused if another operation holds it; a dead holder's is free."""
