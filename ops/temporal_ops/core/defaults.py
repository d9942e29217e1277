"""The defaults that every target shares, each with its reason."""

from typing import Any

from temporal_ops.spec.cluster import Cluster, minor_of

# Closed workflows stay cached too, at some 35 KB each, so this many take a third of the Go memory limit.
CACHED_WORKFLOWS_PER_MEBIBYTE = 10
CACHE_SIZE = "history.hostLevelCacheMaxSize"
# Hosts share one dynamic config whatever their sizes, so there it is made for a small one.
_SMALL_HOST_MEBIBYTES = 1024


def dynamic_config(cluster: Cluster, *, mtls: bool, history_mebibytes: int | None = None) -> dict[str, Any]:
    """Cluster-wide values, for a history service with that Go memory limit. A spec's own entries win over these."""
    minor = minor_of(cluster.version)
    values: dict[str, Any] = {
        # The server would otherwise report its version to Temporal.
        "frontend.enableServerVersionCheck": False,
        # Workflow ids live in a VARCHAR(255); a longer one would be accepted and then fail in the database.
        "limit.maxIDLength": 255,
        # One partition dispatches in exact order, spaces rate-limited tasks evenly and costs the least.
        "matching.numTaskqueueReadPartitions": 1,
        "matching.numTaskqueueWritePartitions": 1,
        # A frontend that drains for longer than any long poll restarts without failing a waiting caller.
        "history.longPollExpirationInterval": "5s",
        "frontend.shutdownDrainDuration": "8s",
        # A shard that moves repeats its tasks since the last checkpoint; at 30s, quick restarts snowball.
        "history.transferProcessorUpdateAckInterval": "5s",
        # Repeating these adds nothing to a queue, and each checkpoint costs a commit.
        "history.timerProcessorUpdateAckInterval": "15s",
        "history.visibilityProcessorUpdateAckInterval": "15s",
        # The stock 512 of each would only wait for the pools, and regrow their stacks after every collection.
        "history.timerProcessorSchedulerWorkerCount": 64,
        "history.visibilityProcessorSchedulerWorkerCount": 32,
        # Read once a second, a short workflow's updates to its visibility row merge into fewer writes.
        "history.visibilityProcessorMaxPollRPS": 1,
        # So that a shard still moves a thousand of them a second.
        "history.visibilityTaskBatchSize": 1000,
        # The stock 128,000 would outgrow any limit under 5 GB.
        CACHE_SIZE: CACHED_WORKFLOWS_PER_MEBIBYTE * (history_mebibytes or _SMALL_HOST_MEBIBYTES),
        # PostgreSQL can take several writes for one shard at a time.
        "history.shardIOConcurrency": 4,
        # Spares history from decoding events only to encode them again.
        "history.sendRawHistoryBetweenInternalServices": True,
        # Matching counts adds and polls alike, so its stock 1,200 is the first cap that one host meets.
        "matching.rps": 10000,
        "history.rps": 10000,
        "frontend.rps": 10000,
        "frontend.namespaceRPS": 10000,
    }
    if minor <= 32:
        # Priority needs the new matcher. Pinned, so that a rollback to 1.30 does not turn it off.
        values["matching.useNewMatcher"] = True
    if 30 <= minor <= 31:
        # Without it, switching fairness strands the tasks that are already waiting.
        values["matching.enableMigration"] = True
    if minor == 30:
        # Nexus operations time out without it. On by itself from 1.31.
        values["component.nexusoperations.useSystemCallbackURL"] = True
    if minor == 31:
        # On by itself from 1.32.
        values["activity.enableStandalone"] = True
    if minor >= 32:
        # Eager activities skip the queue, and with it priority, fairness and rate limits.
        values["system.enableActivityEagerExecution"] = False
    if mtls:
        # Gossip stays plaintext under internode TLS unless this is on.
        values["system.enableRingpopTLS"] = True
    return values


POSTGRES_SETTINGS = {
    "password_encryption": "scram-sha-256",
    # Temporal's statements are too short for compiling to pay.
    "jit": "off",
    # Each checkpoint makes the next write to a page log the whole page, so rarer ones write less WAL.
    "checkpoint_timeout": "15min",
    "max_wal_size": "4GB",
    "wal_compression": "lz4",
    # With three other transactions open, a commit waits half a millisecond to share its flush. It is still flushed.
    "commit_delay": "500",
    "commit_siblings": "3",
    "shared_buffers": "1GB",
    # Temporal's task and visibility tables churn; at the stock 0.2 they bloat between vacuums.
    "autovacuum_vacuum_scale_factor": "0.05",
    "autovacuum_analyze_scale_factor": "0.05",
}

SERVER_ENVIRONMENT = {
    "TEMPORAL_VERSION_CHECK_DISABLED": "true",
    # The server allocates fast and keeps little, so collecting less often buys throughput. Pair with GOMEMLIMIT.
    "GOGC": "400",
}

# PostgreSQL's connections beyond the servers' pools: schema tool, exporter, backups and people.
SPARE_CONNECTIONS = 30


def connections_needed(cluster: Cluster, service_instances: int) -> int:
    """Each instance of each service opens its own two pools."""
    return service_instances * (cluster.pools.main + cluster.pools.visibility) + SPARE_CONNECTIONS
