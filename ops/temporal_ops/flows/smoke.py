"""Runs the smoke checks on a cluster, and holds it to its spec if there is one."""

import difflib
import re
import time
from collections.abc import Awaitable, Callable, Collection

from temporalio.api.workflowservice.v1 import GetSystemInfoRequest
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from temporal_ops.core.report import Report
from temporal_ops.core.smoke_expectations import expectations
from temporal_ops.errors import OpsError, Refused, Unreachable
from temporal_ops.spec.model import Spec
from temporal_smoke import flight
from temporal_smoke.catalog import CHECKS
from temporal_smoke.check import Check
from temporal_smoke.expectations import RESERVED, Expectations, Feature, Scope
from temporal_smoke.results import CannotRun, Result, explain
from temporal_smoke.suite import DEFAULT_TIMEOUT, Suite, new_prefix

DEFAULT_NAME = "default"
# What a sealed copy lacks: it has no worker service, and calls nobody.
SEALED = frozenset({Feature.SCHEDULES, Feature.NEXUS, Feature.WORKER_VERSIONING})


def choose(*, quick: bool = False, only: Collection[str] = ()) -> list[Check]:
    """`only` holds names of checks or of groups."""
    known = [name for check in CHECKS for name in (check.group, check.name)]
    for name in only:
        if name not in known:
            hint = "".join(f"did you mean {near}? " for near in difflib.get_close_matches(name, known, n=1))
            raise Refused(f"no check or group is named {name!r}; {hint}The names: {', '.join(dict.fromkeys(known))}")
    if quick and only:
        raise Refused("--quick and --only both choose the checks; give one of them")
    if only:
        return [check for check in CHECKS if check.name in only or check.group in only]
    return [check for check in CHECKS if check.quick or not quick]


async def run(
    client: Client,
    spec: Spec | None,
    *,
    quick: bool = False,
    only: Collection[str] = (),
    without: frozenset[Feature] = frozenset(),
    timeout: float = DEFAULT_TIMEOUT,
    namespace: str = RESERVED,
    queue: str | None = None,
) -> Report:
    """A failed check is in the report. This raises only if no check could run."""
    checks = choose(quick=quick, only=only)

    def prove(expected: Expectations) -> Awaitable[list[Result]]:
        return Suite(expected, without, timeout, queue or new_prefix()).run(client, checks)

    return await _report("smoke", client, spec, namespace, prove)


async def begin(
    client: Client,
    spec: Spec | None,
    *,
    name: str = DEFAULT_NAME,
    without: frozenset[Feature] = frozenset(),
    timeout: float = DEFAULT_TIMEOUT,
    namespace: str = RESERVED,
) -> Report:
    """Leave work in flight. Safe to repeat."""
    _check_name(name)
    return await _report(
        "smoke --begin",
        client,
        spec,
        namespace,
        lambda known: flight.begin(Suite(known, without, timeout), client, name),
    )


async def finish(
    client: Client,
    spec: Spec | None,
    *,
    name: str = DEFAULT_NAME,
    without: frozenset[Feature] = frozenset(),
    timeout: float = DEFAULT_TIMEOUT,
    namespace: str = RESERVED,
) -> Report:
    """Prove that the work which `begin` left ends correctly, once, and remove it."""
    _check_name(name)
    return await _report(
        "smoke --finish",
        client,
        spec,
        namespace,
        lambda known: flight.finish(Suite(known, without, timeout), client, name),
    )


def _check_name(name: str) -> None:
    if not re.fullmatch(r"[\w.-]{1,100}", name, re.ASCII):
        raise Refused(f"{name!r} cannot name work in flight; use up to 100 letters, digits, dots and hyphens")


async def _report(
    title: str,
    client: Client,
    spec: Spec | None,
    namespace: str,
    prove: Callable[[Expectations], Awaitable[list[Result]]],
) -> Report:
    began = time.monotonic()
    try:
        version = (await client.workflow_service.get_system_info(GetSystemInfoRequest(), retry=True)).server_version
        # In the middle of an upgrade, the spec is ahead of the server.
        expected = expectations(spec.with_version(version), namespace) if spec else Expectations(Scope(namespace))
        results = await prove(expected)
    except CannotRun as reason:
        raise Refused(str(reason)) from None
    except TimeoutError:
        raise Unreachable(f"the server did not make namespace {namespace} ready in time; check its log") from None
    except RPCError as error:
        if error.status is RPCStatusCode.PERMISSION_DENIED:
            raise Refused(
                f"these credentials may not use or create namespace {namespace}: {error}\n"
                "Have an administrator create it, or name a namespace that they may use with --namespace."
            ) from None
        raise Unreachable(f"cannot prepare namespace {namespace}: {error}") from None
    except RuntimeError as error:  # The SDK's word for a connection or a worker that failed.
        raise OpsError(f"cannot run the smoke workers: {explain(error)}") from None
    return Report(f"{title} on server {version}" if version else title, results, time.monotonic() - began)
