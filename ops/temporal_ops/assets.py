"""Finds the files that ship beside the code."""

from pathlib import Path

PACKAGE = Path(__file__).parent
SERVER_TEMPLATE = PACKAGE / "shared" / "server.yaml"
SCHEMA_SCRIPT = PACKAGE / "shared" / "schema.sh"


def bundle() -> Path:
    """The folder that holds helm/, ansible/ and dashboards/: inside a wheel, or the root of a checkout."""
    installed = PACKAGE / "bundle"
    return installed if installed.is_dir() else PACKAGE.parent.parent
