"""The entry point: mounts every module in commands/, and turns errors into messages and exit codes."""

import importlib
import pkgutil
import sys

import typer

from temporal_ops import terminal
from temporal_ops.cli import commands
from temporal_ops.errors import OpsError

app = typer.Typer(
    name="temporal-ops",
    help="Run Temporal on PostgreSQL from one spec: on a laptop, on Kubernetes or on plain hosts.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for _module in pkgutil.iter_modules(commands.__path__):
    app.add_typer(importlib.import_module(f"{commands.__name__}.{_module.name}").app)


def main() -> None:
    try:
        app()
    except Exception as error:
        if (known := _explained(error)) is None:
            raise
        terminal.note(f"error: {known}")
        sys.exit(known.exit_code)


def _explained(error: Exception) -> OpsError | None:
    """Failures of the outside world read as messages. A bug of ours keeps its traceback."""
    if isinstance(error, OpsError):
        return error
    if isinstance(error, OSError):
        return OpsError(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    import psycopg
    from temporalio.service import RPCError

    if isinstance(error, RPCError):
        return OpsError(f"Temporal answered {error.status.name}: {error.message}")
    if isinstance(error, psycopg.Error):
        return OpsError(f"PostgreSQL: {error}")
    return None
