"""Each alert fires on one set of series and stays quiet on the others, as judged by promtool."""

import re
import subprocess

import pytest
import yaml

from temporal_ops import assets
from temporal_ops.monitoring.alerts import ALERTS
from temporal_ops.spec.base import parse_duration
from tests.oncall.boards import SHIPPED
from tests.oncall.programs import RULES, promtool

Q = 'temporal_namespace="n",task_queue="q",task_type="activity"'
DAY = 86400
SHIPPED_RULES = {
    rule["alert"]: rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]
}


def queue(**values):
    """Our queue metrics, by the rest of their name."""
    return {f"temporal_ops_queue_{name}{{{Q}}}": value for name, value in values.items()}


def ours(labels="", **values):
    return {f"temporal_ops_{name}{{{labels}}}": value for name, value in values.items()}


def tenant(key, tasks, of, age=100):
    return queue(backlog_tasks=of, backlog_age_seconds=age) | ours(
        f'{Q},fairness_key="{key}"', tenant_backlog_tasks=tasks
    )


def up(**jobs):
    return {f'up{{job="temporal-{job.replace("_", "-")}"}}': value for job, value in jobs.items()}


def calls(failed):
    return {
        'service_errors{service_name="frontend"}': f"0+{failed}",
        'service_requests{service_name="frontend"}': "0+100",
    }


def refused(cause, each_minute):
    return {f'service_errors_resource_exhausted{{resource_exhausted_cause="{cause}"}}': f"0+{each_minute}"}


def latency(seconds):
    return {"persistence_latency_sum{}": f"0+{100 * seconds}", "persistence_latency_count{}": "0+100"}


def limited(limit, binding):
    return queue(backlog_age_seconds=900, rate_limit_tasks_per_second=limit, rate_limited=binding)


def stuck(cause, count):
    return ours(f'cause="{cause}"', stuck_workflows=count)


def source(name, value):
    return ours(f'source="{name}"', source_up=value)


# A timestamp that keeps up with the test's clock, which starts at 0.
NOW = "0+60"

# By alert: the series that fire it, then any number of sets that must not.
CASES = {
    "TemporalQueueHasNoWorkers": [
        queue(backlog_age_seconds=90, pollers=0, running_tasks=0),
        queue(backlog_age_seconds=0, pollers=0),
        queue(backlog_age_seconds=90, pollers=1),
        queue(backlog_age_seconds=90, pollers=0, running_tasks=5),
        queue(backlog_age_seconds=90),
    ],
    "TemporalBacklogIsOld": [limited(10, 0), queue(backlog_age_seconds=200), limited(1, 1), limited(0, 0)],
    "TemporalQueueIsAtItsRateLimit": [limited(1, 1), limited(10, 0), queue(backlog_age_seconds=900)],
    "TemporalTasksAreStranded": [queue(stranded_tasks=1), queue(stranded_tasks=0)],
    "TemporalTenantFloodsQueue": [
        tenant("a", 300, of=310),
        tenant("a", 300, of=600),
        tenant("a", 9, of=9),
        tenant("", 300, of=310),
        tenant("a", 300, of=310, age=5),
    ],
    "TemporalFairnessIsOff": [queue(unfair_tasks=3), queue(unfair_tasks=0)],
    "TemporalWorkflowsAreStuck": [stuck("workflow_task", 1), stuck("workflow_task", 0), stuck("activity", 1)],
    "TemporalActivitiesKeepFailing": [stuck("activity", 1), stuck("activity", 0), stuck("workflow_task", 1)],
    "TemporalHistoriesAreLarge": [ours(large_history_workflows=1), ours(large_history_workflows=0)],
    "TemporalIsUnreachable": [source("temporal", 0), source("temporal", 1), source("database", 0)],
    "TemporalServerProcessIsDown": [up(server=0), up(server=1, smoke=0)],
    "TemporalCallsAreFailing": [calls(failed=10), calls(failed=1)],
    "TemporalIsThrottling": [refused("RpsLimit", 600), refused("RpsLimit", 6), refused("BusyWorkflow", 600)],
    "TemporalCertificateExpiresSoon": [
        ours(certificate_expiry_timestamp_seconds=10 * DAY),
        ours(certificate_expiry_timestamp_seconds=20 * DAY),
    ],
    "TemporalDatabaseIsSlow": [latency(0.5), latency(0.01)],
    "TemporalDatabaseIsShortOfConnections": [
        ours(database_connections=95, database_max_connections=100),
        ours(database_connections=95, database_max_connections=200),
    ],
    "TemporalDatabaseIsLocked": [
        ours(database_longest_lock_wait_seconds=30),
        ours(database_longest_lock_wait_seconds=0.01),
    ],
    "TemporalTableHasDeadRows": [
        ours(database_dead_rows=200_000, database_live_rows=1000),
        ours(database_dead_rows=200_000, database_live_rows=9_000_000),
        ours(database_dead_rows=500, database_live_rows=0),
    ],
    "TemporalIndexesAreBloated": [
        ours(database_index_bloat_bytes=9e8, database_index_size_bytes=1e9),
        ours(database_index_bloat_bytes=3e8, database_index_size_bytes=1e9),
        ours(database_index_bloat_bytes=9e5, database_index_size_bytes=1e6),
    ],
    "TemporalDatabaseNearsWraparound": [
        ours(database_unfrozen_transactions=1.2e9),
        ours(database_unfrozen_transactions=2e8),
    ],
    "TemporalStandbyLags": [ours(database_replication_lag_seconds=90), ours(database_replication_lag_seconds=1)],
    "TemporalWalArchiveIsFailing": [ours(database_wal_archive_failing=1), ours(database_wal_archive_failing=0)],
    "TemporalBackupIsOverdue": [ours(backup_due_timestamp_seconds=-DAY), ours(backup_due_timestamp_seconds=0)],
    "TemporalRecoveryPointIsOld": [
        ours(backup_recoverable_timestamp_seconds=-900),
        ours(backup_recoverable_timestamp_seconds=NOW),
    ],
    "TemporalBackupFailedVerification": [ours(backup_verification_failed=1), ours(backup_verification_failed=0)],
    "TemporalBackupIsUnproven": [
        ours(backup_finished_timestamp_seconds=0),
        ours(backup_finished_timestamp_seconds=0, backup_verified_timestamp_seconds=-20 * DAY),
    ],
    "TemporalExporterIsDown": [up(server=1), up(server=0, ops_exporter=1)],
    "TemporalExporterCannotRead": [source("database", 0), source("database", 1), source("temporal", 0)],
    "TemporalExporterLostSql": [
        ours(queues_from_sql=0) | source("database", 1),
        ours(queues_from_sql=1) | source("database", 1),
        ours(queues_from_sql=0),
    ],
    "TemporalSmokeIsFailing": [ours(smoke_success=0), ours(smoke_success=1)],
    "TemporalSmokeHasStopped": [
        ours(smoke_last_run_timestamp_seconds=-3600),
        ours(smoke_last_run_timestamp_seconds=NOW) | up(smoke=1),
    ],
}


def case(alert, series, minutes, fires):
    """Each series is a constant, or `start+rise` for each minute."""
    inputs = [
        {"series": name, "values": f"{values if isinstance(values, str) else f'{values:f}+0'}x{minutes}"}
        for name, values in series.items()
    ]
    check = {
        "expr": f'count(ALERTS{{alertname="{alert.name}",alertstate="firing",severity="{alert.severity}"}})',
        "eval_time": f"{minutes}m",
        "exp_samples": [{"labels": "{}", "value": 1}] if fires else [],
    }
    return {"interval": "1m", "input_series": inputs, "promql_expr_test": [check]}


@pytest.mark.parametrize("alert", ALERTS, ids=lambda alert: alert.name)
def test_fires_and_stays_quiet(alert, tmp_path):
    firing, *quiet = CASES[alert.name]
    assert quiet
    lasting = int(parse_duration(alert.lasting).total_seconds() // 60)
    cases = [
        case(alert, firing, lasting + 5, fires=True),
        case(alert, firing, lasting - 1, fires=False),
        *(case(alert, series, lasting + 5, fires=False) for series in quiet),
    ]
    (tmp_path / "rule.yaml").write_text(
        yaml.safe_dump({"groups": [{"name": "one", "rules": [SHIPPED_RULES[alert.name]]}]})
    )
    (tmp_path / "test.yaml").write_text(yaml.safe_dump({"rule_files": ["rule.yaml"], "tests": cases}))
    done = subprocess.run([promtool(), "test", "rules", tmp_path / "test.yaml"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_runbook_has_exactly_these_alerts():
    runbook = (assets.bundle() / "docs/runbook.md").read_text()
    assert re.findall(r"^### (\w+)$", runbook, re.MULTILINE) == [alert.name for alert in ALERTS]


def test_each_alert_leads_to_a_board():
    assert {rule["annotations"]["dashboard"].removeprefix("/d/") for rule in SHIPPED_RULES.values()} <= SHIPPED.keys()
