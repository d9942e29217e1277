"""The file that tells the backup agent about its cluster. The chart and the roles can write it by themselves."""

import json
from typing import Any

from pydantic import BaseModel, Field

from temporal_ops.core.dynamic_config import DynamicConfig
from temporal_ops.spec.backup import Backup
from temporal_ops.spec.model import Spec

VARIABLE = "TEMPORAL_OPS_BACKUP_CONFIG"

# The agent uploads each finished segment and leaves a receipt. PostgreSQL only waits for that, so it needs neither
# credentials nor Python, and pg_stat_archiver still tells the truth.
RECEIPT = ".shipped"
_SHIPPED = f"test -e pg_wal/archive_status/%f{RECEIPT}"
POSTGRES_SETTINGS = {
    "archive_mode": "on",
    "archive_command": " || ".join([_SHIPPED, *(f"(sleep {wait}; {_SHIPPED})" for wait in (0.5, 0.5, 1, 2, 4, 8))]),
    # With the upload, under a minute of acknowledged work is ever only on the database's disk.
    "archive_timeout": "30s",
}


class AgentConfig(BaseModel):
    backup: Backup
    version: str
    """The Temporal release that is deployed."""
    spec: dict[str, Any] = Field(default_factory=dict)
    dynamic_config: DynamicConfig = Field(default_factory=dict, alias="dynamicConfig")
    """These two are only recorded with each backup."""


def agent_config(spec: Spec, dynamic_config: DynamicConfig) -> str:
    """The keys are left out: the agent reads them from the AWS_* variables."""
    recorded = spec.model_dump(mode="json", exclude_none=True)
    backup = {key: value for key, value in recorded["backup"].items() if key not in ("accessKey", "secretKey")}
    config = {"backup": backup, "version": spec.cluster.version, "spec": recorded, "dynamicConfig": dynamic_config}
    return json.dumps(config, indent=2)
