"""What the server stores of an application's data, and how much of it."""

import secrets
from collections.abc import Callable

from temporalio.api.workflow.v1 import WorkflowExecutionInfo
from temporalio.client import WorkflowExecutionDescription, WorkflowExecutionStatus
from temporalio.converter import DataConverter
from temporalio.service import RPCStatusCode

from temporal_smoke import activities
from temporal_smoke.codec import EncryptingCodec
from temporal_smoke.probe import Handle, Probe
from temporal_smoke.results import CannotJudge, require, require_equal
from temporal_smoke.site import derive, describe_namespace, unless
from temporal_smoke.workflows.basics import Shout
from temporal_smoke.workflows.data import Grow, Growth, Measure

_KIB = 1024
# gRPC refuses a message of 4 MiB before the server can apply a limit of its own.
_LARGEST_PAYLOAD = 3 * _KIB * _KIB
_PAYLOAD_WRAPPING = 128
# A limit beyond reach would take too much load to hit. Then the check only shows that none bites early.
_EVENTS_IN_REACH, _EVENTS_OTHERWISE = 2000, 300
_BYTES_IN_REACH, _BYTES_OTHERWISE = 8 * _KIB * _KIB, 512 * _KIB
_ROUNDS = 10


async def encryption(probe: Probe) -> str:
    secret = f"secret-{secrets.token_hex(8)}"
    client = derive(probe.client, data_converter=DataConverter(payload_codec=EncryptingCodec()))
    queue = probe.own_queue("encrypted")
    async with probe.worker(queue, workflows=[Shout], activities=[activities.shout], client=client):
        sealed = await probe.start(Shout.run, secret, queue=queue, client=client, memo={"note": secret})
        require_equal("the decrypted result", await sealed.result(), secret.upper())
    plain = await probe.start(Shout.run, secret)
    require(await _history_holds(plain, secret), "cannot find the text even in a history that is not encrypted")
    require(not await _history_holds(sealed, secret), f"the history of workflow {sealed.id} holds plaintext")
    return "input, memo and results are in history only as ciphertext"


async def _history_holds(handle: Handle, text: str) -> bool:
    events = (await handle.fetch_history()).events
    return any(text.encode() in event.SerializeToString().lower() for event in events)


async def payload_limit(probe: Probe) -> str:
    limits = probe.expectations.limits
    for namespace, wanted in limits.payload_bytes_elsewhere.items():
        # Servers before 1.30 report none.
        if reported := (await describe_namespace(probe.client, namespace)).limits.blob_size_limit_error:
            require_equal(f"limit.blobSize.error of namespace {namespace}", reported, wanted)
    limit = limits.payload_bytes or probe.site.info.limits.blob_size_limit_error
    if not limit:
        raise CannotJudge("neither a spec nor this server says what the limit is")

    async def accepts(length: int) -> bool:
        return await unless(probe.execute(Measure.run, "x" * length), RPCStatusCode.INVALID_ARGUMENT) == length

    fitting = min(limit, _LARGEST_PAYLOAD) - _PAYLOAD_WRAPPING
    require(await accepts(fitting), f"an input of {fitting:,} bytes was refused, under a limit of {limit:,}")
    if limit > _LARGEST_PAYLOAD:
        return f"{fitting:,} bytes were accepted; the limit of {limit:,} is beyond what one call can carry"
    require(
        not await accepts(limit + 1),
        f"an input over the limit of {limit:,} bytes was accepted; the limit bites only above limit.blobSize.warn",
    )
    return f"an input just under {limit:,} bytes was accepted, and one just over was refused"


async def history_count_limit(probe: Probe) -> str:
    limit = probe.expectations.limits.history_events
    goal = _EVENTS_OTHERWISE if limit > _EVENTS_IN_REACH else 2 * limit
    growth = Growth(events=goal, markers=min(goal, limit) // _ROUNDS)
    return await _grow(probe, growth, "events", limit, goal, lambda info: info.history_length)


async def history_size_limit(probe: Probe) -> str:
    limits = probe.expectations.limits
    limit = limits.history_bytes
    goal = _BYTES_OTHERWISE if limit > _BYTES_IN_REACH else 2 * limit
    each_round = min(goal, limit) // _ROUNDS
    padding = min(each_round, (limits.payload_bytes or _LARGEST_PAYLOAD) // 2, 64 * _KIB)
    growth = Growth(size=goal, markers=each_round // padding, padding=padding)
    return await _grow(probe, growth, "bytes", limit, goal, lambda info: info.history_size_bytes)


async def _grow(
    probe: Probe, growth: Growth, unit: str, limit: int, goal: int, measure: Callable[[WorkflowExecutionInfo], int]
) -> str:
    handle = await probe.start(Grow.run, growth)
    longest = 0

    async def has_ended() -> WorkflowExecutionDescription | None:
        nonlocal longest
        described = await handle.describe()
        if described.history_length > longest:
            longest = described.history_length
            probe.advance()
        return None if described.status is WorkflowExecutionStatus.RUNNING else described

    ended = await probe.until(f"workflow {handle.id} to grow", has_ended)
    reached = measure(ended.raw_info)
    if ended.status is WorkflowExecutionStatus.COMPLETED:
        require(goal < limit, f"a history grew to {reached:,} {unit}, past the limit of {limit:,}")
        return f"a history grew to {reached:,} {unit}; the limit of {limit:,} is too far to try"
    require_equal("the growing workflow's status", ended.status, WorkflowExecutionStatus.TERMINATED)
    # The round that crosses the limit is not stored.
    require(reached >= 0.7 * limit, f"a history was cut off at {reached:,} {unit}, short of the limit of {limit:,}")
    require(reached <= 1.5 * limit, f"a history was cut off at {reached:,} {unit}, far past the limit of {limit:,}")
    return f"a history was cut off at {reached:,} {unit}, by the limit of {limit:,}"
