"""`client-certificate`, `rotate-ca`, and the hidden `role` commands that the Ansible roles run."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from temporal_ops.cli import options, output

if TYPE_CHECKING:
    from temporal_ops.spec.model import Spec
    from temporal_ops.targets.hosts.on_host import Site

app = typer.Typer()
role = typer.Typer(help="Steps of the Ansible roles. Each reads JSON on standard input and prints what it changed.")
app.add_typer(role, name="role", hidden=True)


@app.command()
def client_certificate(
    holder: Annotated[str, typer.Argument(help="Who gets it, such as a worker fleet's name.")],
    out: Annotated[Path, typer.Option(help="The folder to write ca.crt, client.crt and client.key to.")],
    file: options.SpecFile = options.DEFAULT_SPEC,
) -> None:
    """Issue or renew a certificate with which workers call a cluster on hosts."""
    from temporal_ops.targets.hosts.secrets import ClusterSecrets

    files = ClusterSecrets(_spec_with_authorities(file)).client(out, holder, ahead=True)
    output.say(f"Wrote the files to {out}. The server's name is {files.server_name}.")


@app.command()
def rotate_ca(
    stage: Annotated[Literal["trust", "switch", "retire"], typer.Argument(help="In this order, each with an apply.")],
    file: options.SpecFile = options.DEFAULT_SPEC,
) -> None:
    """Replace the CAs of a cluster on hosts, with no outage. It ends every certificate that they signed."""
    from temporal_ops.targets.hosts import rotation

    rotation.rotate(_spec_with_authorities(file), stage)
    workers = ", then give every worker new files from `client-certificate`" if stage == "trust" else ""
    output.say(f"Run `temporal-ops apply`{workers}.")


def _spec_with_authorities(file: Path) -> "Spec":
    from temporal_ops.errors import Refused
    from temporal_ops.flows.check import load_spec
    from temporal_ops.targets.hosts.secrets import ClusterSecrets

    spec = load_spec(file)
    if not spec.target.hosts or spec.cluster.transport != "mtls":
        raise Refused("this command is for the hosts target with `transport: mtls`")
    if not (secrets := ClusterSecrets(spec)).exist:
        raise Refused(f"{secrets.folder} holds no CA; run `temporal-ops apply` first, or copy that folder here")
    return spec


def _site() -> "Site":
    from temporal_ops.targets.hosts.on_host import Site

    return Site.model_validate_json(sys.stdin.buffer.read())


@role.command()
def prepare() -> None:
    """On the controller: refuse what is unsafe, then print each host's part and secrets."""
    from temporal_ops.flows import roles

    json.dump(roles.prepare(json.load(sys.stdin.buffer)), sys.stdout)


@role.command()
def check_database() -> None:
    from temporal_ops.flows import roles

    roles.check_database(_site())


@role.command()
def check_store(new_database: bool = False) -> None:
    from temporal_ops.flows import roles
    from temporal_ops.spec.backup import Backup

    roles.check_store(Backup.model_validate_json(sys.stdin.buffer.read()), new_database=new_database)


@role.command()
def join_etcd(timeout: Annotated[float, typer.Option()]) -> None:
    from temporal_ops.targets.hosts import etcd

    etcd.join(_site(), timeout)


@role.command()
def create_databases() -> None:
    from temporal_ops.targets.hosts import database

    for made in database.create_databases(_site()):
        output.say(made)


@role.command()
def finish_schema() -> None:
    from temporal_ops.targets.hosts import database

    database.finish_schema(_site())


@role.command()
def reload_postgres() -> None:
    from temporal_ops.targets.hosts import database

    for setting in database.reload(_site()):
        output.say(setting)


@role.command()
def settle_patroni(timeout: Annotated[float, typer.Option()]) -> None:
    from temporal_ops.targets.hosts import patroni

    for change in patroni.settle(_site(), timeout):
        output.say(change)


@role.command()
def wait_for_server(timeout: Annotated[float, typer.Option()]) -> None:
    from temporal_ops.targets.hosts import server_health

    server_health.wait_for_server(_site(), timeout)


@role.command()
def wait_for_reload() -> None:
    from temporal_ops.targets.hosts import server_health

    server_health.wait_for_reload()


@role.command()
def conclude() -> None:
    import asyncio

    from temporal_ops.flows import roles

    for step in asyncio.run(roles.conclude(_site())):
        output.say(step.reason)
