"""Leaves work in flight before a change, and judges it afterwards. All the state is in the cluster."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCStatusCode

from temporal_smoke import activities
from temporal_smoke.backlog import discard_tasks
from temporal_smoke.check import Check
from temporal_smoke.checks import in_flight
from temporal_smoke.checks.triggers import delete_schedule, remove_schedule
from temporal_smoke.expectations import RESERVED, Feature
from temporal_smoke.probe import Handle, Probe, make_worker, terminate
from temporal_smoke.results import CannotRun, Result, Status
from temporal_smoke.site import Site, reconnect, unless
from temporal_smoke.suite import Suite, clean_up, new_prefix
from temporal_smoke.workflows.in_flight import WORKFLOWS, Manifest

_FORMAT = 1
_GROUP = "in flight"
_KINDS = (
    ("timer", in_flight.begin_timer, in_flight.finish_timer, None),
    ("retrying-activity", in_flight.begin_retry, in_flight.finish_retry, None),
    ("child-workflow", in_flight.begin_child, in_flight.finish_child, None),
    ("waiting-signal", in_flight.begin_signal, in_flight.finish_signal, None),
    ("backlog", in_flight.begin_backlog, in_flight.finish_backlog, None),
    ("schedule", in_flight.begin_schedule, in_flight.finish_schedule, Feature.SCHEDULES),
)
BEGIN = [Check(_GROUP, name, begin, needs) for name, begin, _, needs in _KINDS]
FINISH = [Check(_GROUP, name, finish, needs) for name, _, finish, needs in _KINDS]


async def begin(suite: Suite, client: Client, name: str) -> list[Result]:
    """Work that is already in flight under this name is kept. A first begin that fails leaves nothing."""
    site, prefix = await _open(suite, client), new_prefix()
    scheduling = (
        Feature.SCHEDULES not in suite.left_out
        and site.scope.features.get(Feature.SCHEDULES, True)
        and not site.reports_off(Feature.SCHEDULES)
    )
    await site.client.start_workflow(
        Manifest.run,
        id=_manifest(site, name).id,
        task_queue=prefix,
        memo={"format": _FORMAT, "prefix": prefix, "schedule": scheduling},
        execution_timeout=in_flight.LIFETIME,
        id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
    )
    flight = await _Flight.find(suite, site, name)
    if flight is None:
        raise CannotRun(f"the work named {name!r} was finished while it was being begun; give each change a --name")
    begun = False
    try:
        results = await flight.run(BEGIN, in_flight.still_broken)
        begun = all(result.status is not Status.FAILED for result in results)
    finally:
        if not begun and flight.prefix == prefix:
            await flight.remove()
    return results


async def finish(suite: Suite, client: Client, name: str) -> list[Result]:
    """Removes the work once it is judged. If interrupted before that, it leaves the work for another try."""
    flight = await _Flight.find(suite, await _open(suite, client), name)
    if flight is None:
        detail = f"nothing named {name!r} is in flight: it was lost, finished already or never begun with --begin"
        return [Result(_GROUP, "begun", Status.FAILED, detail)]
    results = await flight.run(FINISH, in_flight.recovered)
    if trouble := await flight.remove():
        results.append(Result(_GROUP, "clean-up", Status.FAILED, trouble))
    return results


async def _open(suite: Suite, client: Client) -> Site:
    return await Site.open(await reconnect(client), suite.expectations.home)


def _manifest(site: Site, name: str) -> Handle:
    return site.client.get_workflow_handle(f"{RESERVED}-in-flight-{name}")


@dataclass(frozen=True)
class _Flight:
    suite: Suite
    site: Site
    name: str
    prefix: str

    @classmethod
    async def find(cls, suite: Suite, site: Site, name: str) -> "_Flight | None":
        described = await unless(_manifest(site, name).describe(), RPCStatusCode.NOT_FOUND)
        if described is None or described.status is not WorkflowExecutionStatus.RUNNING:
            return None
        memo = await described.memo()
        if memo["format"] > _FORMAT:
            raise CannotRun(f"the work named {name!r} was begun by a newer temporal-ops; use that one")
        left_out = suite.left_out if memo["schedule"] else suite.left_out | {Feature.SCHEDULES}
        return cls(replace(suite, queue=memo["prefix"], left_out=left_out), site, name, memo["prefix"])

    async def run(self, checks: Sequence[Check], recover: Callable[..., Any]) -> list[Result]:
        # With no cache, no task waits for this worker once it has gone.
        worker = make_worker(
            self.site.client,
            self.prefix,
            workflows=WORKFLOWS,
            activities=[activities.shout, recover],
            max_cached_workflows=0,
        )
        async with worker, asyncio.TaskGroup() as group:
            tasks = [group.create_task(check.run(self._probe(check.name), self.suite.timeout)) for check in checks]
        return [task.result() for task in tasks]

    async def remove(self) -> str | None:
        """Returns what went wrong, if anything."""
        probe = self._probe("backlog")
        # These run from the last to the first.
        probe.undo.push_async_callback(discard_tasks, probe, probe.own_queue("tasks"))
        probe.undo.push_async_callback(terminate, _manifest(self.site, self.name))
        for check in FINISH:
            own_id = in_flight.own_id(self._probe(check.name))
            if check.needs is None:
                probe.undo.push_async_callback(terminate, probe.client.get_workflow_handle(own_id))
            elif check.needs not in self.suite.left_out:
                probe.undo.push_async_callback(remove_schedule, probe, own_id)
            elif not self.site.reports_off(check.needs):
                # The begin may have made one, though no scheduler runs here to say what it has started.
                probe.undo.push_async_callback(delete_schedule, probe, own_id)
        return await clean_up(probe)

    def _probe(self, check: str) -> Probe:
        return self.suite.probe(self.site, self.prefix, check)
