"""Every check, in the order of the report."""

from temporal_smoke.check import Check
from temporal_smoke.checks import basics, visibility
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
    Check("basics", "visibility", visibility.visibility, quick=True),
    Check("basics", "search-attributes", visibility.search_attributes),
    Check("basics", "standalone-activity", basics.standalone_activity, Feature.STANDALONE_ACTIVITIES, since=31),
    Check("basics", "workflow-streams", basics.workflow_streams, Feature.UPDATES),
)
