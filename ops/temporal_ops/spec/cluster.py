"""The `cluster:` subtree: key for key the chart's `cluster` value and the roles' `temporal_cluster`."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema

from temporal_ops.spec.archival import ArchivalStore
from temporal_ops.spec.base import Count, Model, Text

DEFAULT_VERSION = "1.32.4"
SUPPORTED_MINORS = range(29, 34)
_VERSION_PATTERN = rf"^1\.({'|'.join(map(str, SUPPORTED_MINORS))})\.(0|[1-9][0-9]*)$"


def parse_version(given: object) -> str:
    if not isinstance(given, str):
        raise ValueError(
            f'YAML reads this as the number {given}; write a full release in quotes, like "{DEFAULT_VERSION}"'
        )
    version = given.removeprefix("v")
    if not re.fullmatch(_VERSION_PATTERN, version):
        raise ValueError(
            f"{given!r} is not a release from 1.{SUPPORTED_MINORS[0]} to 1.{SUPPORTED_MINORS[-1]}; "
            f'write all three parts, like "{DEFAULT_VERSION}"'
        )
    if version == "1.30.0":
        raise ValueError("Temporal retracted 1.30.0; choose a later 1.30 release")
    return version


def minor_of(version: str) -> int:
    return int(version.split(".")[1])


Version = Annotated[
    str, BeforeValidator(parse_version), WithJsonSchema({"type": "string", "pattern": _VERSION_PATTERN})
]


class Pools(Model):
    """Database connections that each service of each server may open."""

    main: Count = 10
    """To the main database. History, which does most of the writing, shares this size."""
    visibility: Count = 5
    """To the visibility database."""


class Jwt(Model):
    """Callers prove who they are with a signed token."""

    key_source_uris: list[Text] = Field(min_length=1)
    """Addresses of the JSON Web Key Sets that sign the tokens."""
    audience: str = ""
    """Audience that a token must name. Empty accepts any."""
    permissions_claim: Text = "permissions"
    """Claim that lists `<namespace>:<role>` entries."""


class Cluster(Model):
    version: Version = DEFAULT_VERSION
    """Temporal server release."""
    shards: Count = Field(512, le=65536)
    """History shards. Fixed for the life of the cluster."""
    name: Text = "active"
    """The name that Temporal stores for the cluster. Fixed for life."""
    log_level: Literal["debug", "info", "warn", "error"] = "info"
    """Least severe server log line that is written."""
    pools: Pools = Field(default_factory=Pools)
    transport: Literal["mtls", "plaintext"] = "mtls"
    """How Kubernetes and hosts protect the frontend, internode traffic and gossip. Local is plain, on loopback."""
    jwt: Jwt | None = None
    """Authorize callers by token. Adds the internal frontend, which the system workers use."""
    archival: ArchivalStore | None = None
    """Where namespaces with `archive: true` keep closed workflows past their retention."""
    visibility_indexes: Literal["partial", "stock"] | None = None
    """`partial` leaves NULLs out of the visibility indexes. Unset: partial, but an adopted database keeps its own."""
    ui: bool = True
    """Run Temporal's Web UI."""
