"""Pieces of PromQL that boards and alerts share."""

from temporal_ops.monitoring import metrics

CLUSTER = metrics.CLUSTER_LABEL
PER_NAMESPACE = ", ".join((CLUSTER, *metrics.NAMESPACE))
PER_QUEUE = ", ".join((CLUSTER, *metrics.QUEUE))

# One busy workflow is its author's matter, and no limit of the server's.
OVER_A_LIMIT = 'resource_exhausted_cause!="BusyWorkflow"'
# These calls wait for work or for a result, so their latency says nothing about the server.
NOT_A_LONG_POLL = (
    'operation!~"Poll.*|GetWorkflowExecutionHistory|UpdateWorkflowExecution|ExecuteMultiOperation|QueryWorkflow"'
)

SMOKE_SUCCESS = "temporal_ops_smoke_success"
SMOKE_LAST_RUN = "temporal_ops_smoke_last_run_timestamp_seconds"
SMOKE_CHECK_SUCCESS = "temporal_ops_smoke_check_success"
SMOKE_CHECK_DURATION = "temporal_ops_smoke_check_duration_seconds"

BACKUP_DUE = "temporal_ops_backup_due_timestamp_seconds"
BACKUP_FINISHED = "temporal_ops_backup_finished_timestamp_seconds"
BACKUP_SIZE = "temporal_ops_backup_size_bytes"
BACKUP_DURATION = "temporal_ops_backup_duration_seconds"
BACKUP_RECOVERABLE = "temporal_ops_backup_recoverable_timestamp_seconds"
BACKUP_VERIFIED = "temporal_ops_backup_verified_timestamp_seconds"
BACKUP_VERIFICATION_FAILED = "temporal_ops_backup_verification_failed"
BACKUP_RECOVERY = "temporal_ops_backup_recovery_seconds"


def per_queue(series: object) -> str:
    """The largest value of each queue, which also folds the copies from several exporters into one."""
    return f"max by ({PER_QUEUE}) ({series})"


def backlog(selector: str = "") -> str:
    return f"sum by ({PER_QUEUE}) (max by ({PER_QUEUE}, priority) ({metrics.BACKLOG}{selector}))"


def tenant_share(selector: str = "") -> str:
    """Each tenant's part of its queue's backlog."""
    tenants = f"max by ({PER_QUEUE}, fairness_key) ({metrics.TENANT_BACKLOG}{selector})"
    return f"{tenants} / on ({PER_QUEUE}) group_left () {backlog(selector)}"
