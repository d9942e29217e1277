"""Writes a spec for a cluster that something else deployed."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

from temporalio.client import Client

from temporal_ops import terminal
from temporal_ops.adapters import namespaces
from temporal_ops.adapters.files import to_yaml, write_whole
from temporal_ops.adapters.queue_api import QueueApi
from temporal_ops.core import official_chart
from temporal_ops.core.draft import Draft
from temporal_ops.core.dynamic_config import entries_of, our_defaults, own_entries
from temporal_ops.errors import Refused
from temporal_ops.flows.access import open_cluster
from temporal_ops.flows.check import server_version
from temporal_ops.spec.document import read_document
from temporal_ops.spec.model import Spec
from temporal_ops.spec.namespaces import Namespace, Queue

_CALLS_PER_SECOND = 100


@dataclass(frozen=True)
class Sources:
    values: Sequence[Path] = ()
    subchart: str | None = None
    dynamic_config: Path | None = None
    version: str | None = None
    address: str | None = None
    profile: str | None = None


async def write_imported(path: Path, draft: Draft, sources: Sources) -> None:
    """Fills the draft. Later sources win: values, then a dynamic config file, then the cluster itself."""
    if path.exists():
        raise Refused(f"{path} exists already; name another file with -f")
    if sources.values:
        layers = [_mapping_in(file) for file in sources.values]
        official_chart.take_values(draft, reduce(official_chart.layered, layers), sources.subchart)
    else:
        draft.leave("the database", "no API tells it; until you add database.external, this is a new, empty cluster")
    if sources.dynamic_config:
        draft.dynamic_config |= _mapping_in(sources.dynamic_config)
    elif not sources.values:
        draft.leave("dynamic config", "no API reads it back; import again with --dynamic-config FILE")
    if sources.version:
        draft.cluster["version"] = server_version(sources.version)
    if sources.address or sources.profile:
        async with open_cluster(None, sources.address, sources.profile) as access:
            with terminal.working(f"Reading {access.options['target_host']}"):
                await _take_cluster(draft, access.client)
            if not sources.values and not access.options.get("tls") and draft.target != "local":
                draft.cluster["transport"] = "plaintext"
    else:
        draft.leave("search attributes, queue limits and other namespaces", "only --address shows them")
    if "version" not in draft.cluster:
        raise Refused("the values name no server.image.tag; give --server-version, or the cluster's --address")
    text = _written(draft, draft.finished())
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, text)


def _mapping_in(file: Path) -> dict[str, Any]:
    data = read_document(file).data
    if not isinstance(data, dict | None):
        raise Refused(f"{file}:1: expected `key: value` pairs here")
    return data or {}


async def _take_cluster(draft: Draft, client: Client) -> None:
    api = QueueApi(client, _CALLS_PER_SECOND)
    wanted = []
    for name, state in sorted((await namespaces.list_namespaces(client)).items()):
        queues = [Queue.model_construct(name=queue) for queue in sorted(await _queues_in_use(api, name))]
        wanted.append(Namespace.model_construct(name=name, retention=state.retention, queues=queues))
    draft.take_server(await namespaces.observe(client, wanted))
    draft.leave(
        "limits of idle queues", "no API lists queues; a limit on one that the spec does not name stays in force"
    )


async def _queues_in_use(api: QueueApi, namespace: str) -> set[str]:
    """Those of the workers that are connected, and of the first page of running workflows."""
    page = await api.open_page(namespace, b"")
    keys = [key for key, _ in await api.workers(namespace)] + [task.queue for task in page.waiting]
    return {key.name for key in keys if not key.internal}


def _written(draft: Draft, data: dict[str, Any]) -> str:
    spec = Spec.model_validate(data)
    tuned = [key for at, (key, _) in entries_of(our_defaults(spec)).items() if at not in entries_of(own_entries(spec))]
    paragraphs = [
        "Written by `temporal-ops import`. Stop the old servers before you apply it.",
        f"The toolkit's own defaults apply to these dynamic-config keys unless you set them: {', '.join(tuned)}.",
        "Not carried over:",
        *(f"- {item.what}: {item.why}" for item in draft.left_out),
    ]
    # A line break in a user's key must not end the comment.
    lines = [
        line for text in paragraphs for line in textwrap.wrap(terminal.printable(text), 116, subsequent_indent="  ")
    ]
    return "".join(f"# {line}\n" for line in lines) + "\n" + to_yaml(data)
