"""The metrics, and the boards and alerts that read them. No I/O."""

# Where the generated files lie, in a checkout and in the wheel's bundle.
BOARDS_FOLDER = "dashboards/boards"
RULES_FILE = "dashboards/rules/temporal.yaml"

GRAFANA_FOLDER_UID, GRAFANA_FOLDER_TITLE = "temporal", "Temporal"
