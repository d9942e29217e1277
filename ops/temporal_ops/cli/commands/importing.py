"""`import`."""

from pathlib import Path
from typing import Annotated

import typer

from temporal_ops.cli import options, output
from temporal_ops.errors import Refused

app = typer.Typer()


@app.command("import")
def import_(
    values: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Values of the official chart. Repeat to layer them.")
    ] = None,
    subchart: Annotated[str | None, typer.Option(metavar="KEY", help="Where in the values the chart is.")] = None,
    dynamic_config: Annotated[Path | None, typer.Option(metavar="FILE", help="The servers' dynamic config.")] = None,
    server_version: Annotated[str | None, typer.Option(metavar="1.X.Y", help="The release that runs.")] = None,
    address: options.Address = None,
    profile: options.Profile = None,
    name: Annotated[str, typer.Option(help="The spec's name.")] = "temporal-ops",
    context: Annotated[str | None, typer.Option(help="Target Kubernetes, in this kubeconfig context.")] = None,
    kube_namespace: Annotated[str | None, typer.Option(help="With --context: the Kubernetes namespace.")] = None,
    inventory: Annotated[Path | None, typer.Option(metavar="FILE", help="Target the hosts of this inventory.")] = None,
    local: Annotated[bool, typer.Option("--local", help="Target this machine.")] = False,
    file: options.SpecFile = options.DEFAULT_SPEC,
    json: options.Json = False,
) -> None:
    """Write a spec from the official chart's values, a running cluster, or both."""
    import asyncio
    import os

    from temporal_ops.core.draft import Draft
    from temporal_ops.flows.importing import Sources, write_imported

    if not (values or address or profile):
        raise Refused("say what to import: --values FILE, --address HOST:PORT, or both")
    if [bool(context), bool(inventory), local].count(True) != 1:
        raise Refused("say where the cluster is to run: one of --context NAME, --inventory FILE and --local")
    if (kube_namespace and not context) or (subchart and not values):
        raise Refused("--kube-namespace goes with --context, and --subchart with --values")
    if context:
        draft = Draft(
            name, "kubernetes", {"context": context} | ({"namespace": kube_namespace} if kube_namespace else {})
        )
        draft.leave("images", "set target.kubernetes.images.toolkit to this toolkit's image")
    elif inventory:
        draft = Draft(name, "hosts", {"inventory": os.path.relpath(inventory, file.parent)})
    else:
        draft = Draft(name, "local", {})
    sources = Sources(values or (), subchart, dynamic_config, server_version, address, profile)
    asyncio.run(write_imported(file, draft, sources))
    if json:
        output.print_json({"file": file, "left_out": draft.left_out})
    else:
        output.say(f"Wrote {file}. Not carried over:")
        output.print_table(["WHAT", "WHY"], [(item.what, item.why) for item in draft.left_out])
