"""Reads the settings of the user's own queues. Nothing here polls or changes them."""

import math

from temporalio.api.taskqueue.v1 import RateLimitConfig

from temporal_smoke.backlog import describe_queue, reported_partitions
from temporal_smoke.expectations import QueueSettings
from temporal_smoke.probe import Probe
from temporal_smoke.results import CannotJudge, require


async def queue_settings(probe: Probe) -> str:
    queues = probe.expectations.queues
    if not queues:
        raise CannotJudge("no spec lists a queue")
    # One at a time, because each call loads the queue's partitions.
    differences = [difference for queue in queues for difference in await _differences(probe, queue)]
    require(not differences, f"{'; '.join(differences)}. Run `temporal-ops apply`")
    return f"{len(queues)} of {len(queues)} queues report the spec's limits, weights and partitions"


async def _differences(probe: Probe, queue: QueueSettings) -> list[str]:
    probe.waiting_for = f"the settings of queue {queue.namespace}/{queue.name}"
    config = (await describe_queue(probe.client, queue.namespace, queue.name, report_config=True)).config
    compared: list[tuple[str, float | None, float | None]] = [
        ("rateLimit", _rate(config.queue_rate_limit), queue.rate_limit),
        ("perKeyRateLimit", _rate(config.fairness_keys_rate_limit_default), queue.per_key_rate_limit),
    ]
    if not probe.site.older_than(30):
        weights = dict(config.fairness_weight_overrides)
        keys = sorted({*weights, *queue.weights})
        compared += [(f"the weight of {key!r}", weights.get(key), queue.weights.get(key)) for key in keys]
    if queue.partitions and (partitions := await reported_partitions(probe.client, queue.namespace, queue.name)):
        compared.append(("partitions", partitions, queue.partitions))
    return [
        f"{queue.namespace}/{queue.name}: {setting} is {_show(found)}, and the spec says {_show(wanted)}"
        for setting, found, wanted in compared
        if not _same(found, wanted)
    ]


def _rate(config: RateLimitConfig) -> float | None:
    return config.rate_limit.requests_per_second if config.HasField("rate_limit") else None


def _same(found: float | None, wanted: float | None) -> bool:
    if found is None or wanted is None:
        return found is wanted
    # The server stores 32-bit floats.
    return math.isclose(found, wanted, rel_tol=1e-6)


def _show(value: float | None) -> str:
    return "unset" if value is None else f"{value:g}"
