"""`replay`: find the workflows that new code would break."""

import asyncio
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from temporal_ops import terminal
from temporal_ops.cli import reports
from temporal_ops.cli.options import Address, Json, OptionalSpecFile, Profile
from temporal_ops.errors import Refused

if TYPE_CHECKING:
    from temporal_ops.core.report import Report

app = typer.Typer()

_SAMPLE = 20
# In a container, the count of CPUs is the host's.
_MOST_JOBS_BY_DEFAULT = 8


@app.command()
def replay(
    workflows: Annotated[
        list[str], typer.Argument(metavar="CODE...", help="Modules or .py files with workflows, or MODULE:CLASS.")
    ],
    converter: Annotated[
        str | None, typer.Option("--converter", metavar="MODULE:NAME", help="The application's DataConverter.")
    ] = None,
    folder: Annotated[
        Path | None,
        typer.Option("--from", metavar="DIR", exists=True, file_okay=False, help="Replay saved histories instead."),
    ] = None,
    file: OptionalSpecFile = None,
    address: Address = None,
    profile: Profile = None,
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", help="Default: the spec's first, or TEMPORAL_NAMESPACE.")
    ] = None,
    sample: Annotated[
        int | None,
        typer.Option("--sample", min=1, help=f"Open workflows of each type, and as many closed. Default: {_SAMPLE}."),
    ] = None,
    query: Annotated[str | None, typer.Option("--query", help="Sample only what this list filter matches.")] = None,
    save: Annotated[
        Path | None, typer.Option("--save", metavar="DIR", file_okay=False, help="Keep the sampled histories here.")
    ] = None,
    jobs: Annotated[int, typer.Option("--jobs", min=1, max=256, help="Processes that replay.")] = min(
        os.cpu_count() or 1, _MOST_JOBS_BY_DEFAULT
    ),
    no_sandbox: Annotated[bool, typer.Option("--no-sandbox", help="Run outside the SDK's workflow sandbox.")] = False,
    as_json: Json = False,
    junit: reports.JunitFile = None,
) -> None:
    """Replay open and closed histories against workflow code, and name each workflow that would break."""
    from temporal_ops.flows import replay as flow
    from temporal_ops.flows.access import open_cluster
    from temporal_smoke.replay.application import Application
    from temporal_smoke.site import derive

    if folder and any((file, address, profile, sample, query, save)):
        raise Refused("--from replays a whole folder; leave out -f, --address, --profile, --sample, --query and --save")
    application = Application(tuple(workflows), converter, sandboxed=not no_sandbox)

    async def run() -> "Report":
        if folder:
            return await flow.from_folder(application, folder, namespace or "default", jobs)
        async with open_cluster(file, address, profile) as access:
            client = derive(access.client, namespace=namespace or access.client.namespace)
            return await flow.from_cluster(application, client, flow.Sampling(sample or _SAMPLE, query, save), jobs)

    reports.prepare(junit)
    with terminal.working("Replaying histories"):
        report = asyncio.run(run())
    reports.conclude(report, as_json, junit)
