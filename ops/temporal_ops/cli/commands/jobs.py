"""The hidden `job` commands, which the Helm charts run inside the toolkit's image."""

from pathlib import Path

import typer

from temporal_ops.cli import options, output

app = typer.Typer()
job = typer.Typer()
app.add_typer(job, name="job", hidden=True)


@job.command()
def password(namespace: str, release: str, mode: str) -> None:
    """Create the database's password, unless it or its data exists."""
    from temporal_ops.adapters.kube import Kube
    from temporal_ops.targets.kubernetes.secrets import ensure_password

    output.say(ensure_password(Kube(None, namespace), release, mode))


@job.command()
def certificates(namespace: str, release: str, frontend_names: list[str]) -> None:
    """Create the certificates that are absent, and renew those that are due."""
    from temporal_ops.adapters.kube import Kube
    from temporal_ops.targets.kubernetes.secrets import ensure_certificates

    for done in ensure_certificates(Kube(None, namespace), release, frontend_names):
        output.say(done)


@job.command()
def preflight(wanted_config: Path, deployed_config: Path, file: options.SpecFile) -> None:
    """Refuse a release that the database cannot take safely."""
    from temporal_ops.flows import jobs
    from temporal_ops.flows.check import load_spec

    jobs.check_release(load_spec(file), wanted_config, deployed_config)


@job.command()
def indexes(file: options.SpecFile) -> None:
    """Bring the visibility indexes in line, after the schema."""
    from temporal_ops.flows import jobs
    from temporal_ops.flows.check import load_spec

    output.say(f"rebuilt {jobs.converge_indexes(load_spec(file))} indexes")


@job.command()
def namespaces(file: options.SpecFile) -> None:
    """Bring namespaces, search attributes and queue limits in line."""
    from temporal_ops.flows import jobs
    from temporal_ops.flows.check import load_spec

    jobs.reconcile_namespaces(load_spec(file))
