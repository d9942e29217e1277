"""`bench`."""

from enum import StrEnum
from typing import Annotated

import typer

from temporal_ops.cli import options, output

app = typer.Typer()


class LoadName(StrEnum):
    short = "short"
    activities = "activities"
    backlog = "backlog"
    signals = "signals"


@app.command()
def bench(
    file: options.OptionalSpecFile = None,
    address: options.Address = None,
    profile: options.Profile = None,
    load: Annotated[list[LoadName] | None, typer.Option(help="A load to run; repeat for more. Default: all.")] = None,
    seconds: Annotated[float, typer.Option(min=1, max=3600, help="How long each load is measured.")] = 20,
    warmup: Annotated[float, typer.Option(min=0, max=600, help="Seconds of load before measuring.")] = 5,
    callers: Annotated[int | None, typer.Option(min=1, max=1000, help="Workflows in flight at once.")] = None,
    namespace: Annotated[str | None, typer.Option(help="Use this namespace, and create none.")] = None,
    yes: options.Yes = False,
    json: options.Json = False,
) -> None:
    """Measure a cluster's throughput and latency."""
    import asyncio

    from temporal_ops.core.loads import LOADS
    from temporal_ops.flows import bench as flow
    from temporal_ops.flows.access import open_cluster

    async def measure_each() -> list[flow.Measurement]:
        async with open_cluster(file, address, profile) as access:
            if not (access.spec and access.spec.target.local):
                output.confirm("This loads the cluster as hard as it can, and slows its other work. Go on?", yes)
            return [
                await flow.measure(
                    access, LOADS[name], seconds=seconds, warmup=warmup, callers=callers, namespace=namespace
                )
                for name in load or LoadName
            ]

    measurements = asyncio.run(measure_each())
    if json:
        output.print_json({"loads": measurements})
        return
    output.print_table(
        ["LOAD", "WORKFLOWS/S", "TRANSITIONS/S", "P50 MS", "P99 MS", "ERRORS", "CPU MS/WORKFLOW", "BOTTLENECK"],
        (
            (
                each.load,
                f"{each.workflows_per_second:.1f}",
                f"{each.transitions_per_second:.0f}",
                f"{each.p50_ms:.0f}",
                f"{each.p99_ms:.0f}",
                ", ".join(f"{count} {kind}" for kind, count in each.errors.items()) or 0,
                ", ".join(f"{name} {used:.1f}" for name, used in each.cpu_ms_per_workflow.items()),
                each.bottleneck or "none seen",
            )
            for each in measurements
        ),
    )
