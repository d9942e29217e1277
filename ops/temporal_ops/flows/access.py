"""Opens a cluster for reading or testing: the one in a spec, or anybody's."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from temporalio.client import Client
from temporalio.envconfig import ClientConfig

from temporal_ops.adapters import temporal
from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.errors import Refused
from temporal_ops.flows.check import load_spec
from temporal_ops.spec.model import Spec
from temporal_ops.targets.choose import target_for

DEFAULT_SPEC = Path("cluster.yaml")


@dataclass(frozen=True)
class Access:
    client: Client
    """In the spec's first namespace; with no spec, in the one that Temporal's own settings name."""
    options: dict[str, Any] = field(repr=False)
    """The keyword arguments of `Client.connect` that made `client`."""
    spec: Spec | None = None
    database: DatabaseLogin | None = None
    metrics: tuple[str, ...] = ()


@asynccontextmanager
async def open_spec(spec: Spec) -> AsyncIterator[Access]:
    with target_for(spec).connect() as endpoints:
        options = temporal.connect_options(endpoints)
        options["namespace"] = spec.namespaces[0].name if spec.namespaces else "default"
        if spec.cluster.jwt:
            options["api_key"] = os.environ.get("TEMPORAL_API_KEY")
        yield Access(await temporal.connect(options), options, spec, endpoints.database, endpoints.metrics)


@asynccontextmanager
async def open_cluster(file: Path | None, address: str | None, profile: str | None = None) -> AsyncIterator[Access]:
    """By `-f`, else `--address` or `--profile`, else cluster.yaml if there is one, else the TEMPORAL_* variables."""
    if file and (address or profile):
        raise Refused("give either a spec with -f, or --address and --profile")
    if file or (not address and not profile and DEFAULT_SPEC.exists()):
        async with open_spec(load_spec(file or DEFAULT_SPEC)) as access:
            yield access
        return
    try:
        options: dict[str, Any] = dict(ClientConfig.load_client_connect_config(profile))
    except (RuntimeError, ValueError, OSError) as error:
        raise Refused(f"cannot read Temporal's client settings: {error}") from None
    options["target_host"] = address or options.get("target_host")
    if not options["target_host"]:
        raise Refused(f"no cluster is named: there is no {DEFAULT_SPEC}, and no --address or TEMPORAL_ADDRESS")
    yield Access(await temporal.connect(options), options)
