"""`connect`."""

from typing import Annotated

import typer

from temporal_ops.cli import options

app = typer.Typer()


@app.command()
def connect(
    command: Annotated[list[str] | None, typer.Argument(help="What to run, after `--`. Default: your shell.")] = None,
    file: options.SpecFile = options.DEFAULT_SPEC,
) -> None:
    """Run a command with the TEMPORAL_* variables set, through a tunnel where the cluster needs one."""
    import os
    import shutil
    import signal
    import subprocess

    from temporal_ops import terminal
    from temporal_ops.errors import Refused
    from temporal_ops.flows.check import load_spec
    from temporal_ops.flows.lifecycle import client_variables
    from temporal_ops.targets.choose import target_for

    spec = load_spec(file)
    if command and not shutil.which(command[0]):
        raise Refused(f"there is no program {command[0]} to run; install it, or give its path")
    with target_for(spec).connect() as endpoints:
        # Ctrl-C is for the command, which may need the tunnel to wind down.
        signal.signal(signal.SIGINT, lambda *_: None)
        environment = {**os.environ, **client_variables(spec, endpoints)}
        if not command:
            terminal.note(f"This shell reaches {spec.name} at {endpoints.address}. Leave it with `exit`.")
        code = subprocess.call(command or [os.environ.get("SHELL", "/bin/sh")], env=environment)
        # As a shell reports a command that a signal ended.
        raise typer.Exit(128 - code if code < 0 else code)
