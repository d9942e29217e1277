"""Every check, in the order of the report."""

from temporal_smoke.check import Check
from temporal_smoke.checks import basics, code, data, nexus, order, rates, settings, slots, triggers, visibility
from temporal_smoke.expectations import Feature

CHECKS = (
    Check("basics", "activity", basics.activity, quick=True),
    Check("basics", "retry-policy", basics.retry_policy),
    Check("basics", "timeout", basics.timeout),
    Check("basics", "heartbeat", basics.heartbeat),
    Check("basics", "local-activity", basics.local_activity),
    Check("basics", "child-workflow", basics.child_workflow, quick=True),
    Check("basics", "signal-and-query", basics.signal_and_query, quick=True),
    Check("basics", "update", basics.update, Feature.UPDATES, quick=True),
    Check("basics", "timer", basics.timer, quick=True),
    Check("basics", "cancellation", basics.cancellation),
    Check("basics", "continue-as-new", basics.continue_as_new),
    Check("basics", "cron", triggers.cron),
    Check("basics", "schedule", triggers.schedule, Feature.SCHEDULES),
    Check("basics", "visibility", visibility.visibility, quick=True),
    Check("basics", "search-attributes", visibility.search_attributes),
    Check("basics", "standalone-activity", basics.standalone_activity, Feature.STANDALONE_ACTIVITIES, since=31),
    Check("basics", "workflow-streams", basics.workflow_streams, Feature.UPDATES),
    Check("basics", "nexus", nexus.nexus, Feature.NEXUS),
    Check("queues", "queue-settings", settings.queue_settings),
    Check("queues", "rate-limit", rates.rate_limit, in_twins=True),
    Check("queues", "per-key-rate-limit", rates.per_key_rate_limit, Feature.PRIORITY, in_twins=True),
    Check("queues", "priority", order.priority, Feature.PRIORITY, in_twins=True),
    Check("queues", "fairness", order.fairness, Feature.FAIRNESS, in_twins=True),
    Check("queues", "weights", order.weights, Feature.FAIRNESS, in_twins=True),
    Check("queues", "slot-isolation", slots.slot_isolation),
    Check("queues", "timer-holds-no-slot", slots.timer_holds_no_slot),
    Check("data", "encryption", data.encryption),
    Check("data", "payload-limit", data.payload_limit),
    Check("data", "history-count-limit", data.history_count_limit),
    Check("data", "history-size-limit", data.history_size_limit),
    Check("code", "patching", code.patching),
    Check("code", "pinned-version", code.pinned_version, Feature.WORKER_VERSIONING),
    Check("code", "history-replay", code.history_replay),
)
