"""The order in which a backlog is dispatched.

Each check enqueues the favoured tasks last, so that first-in-first-out cannot pass it.
"""

from collections.abc import Collection, Sequence

from temporal_smoke.backlog import Backlog, partitions_here
from temporal_smoke.probe import Probe
from temporal_smoke.results import Disproved, LooksOff, require
from temporal_smoke.workflows.queues import Batch

# Overtaking is near 0 with the feature off, even when partitions drain unevenly, and 0.8 or more with it on.
_SOME_OVERTAKING = 0.4
# Equal weights give 1/2, and a weight of 3 gives 5/6.
_WEIGHTED_OVERTAKING = 0.66
# One partition keeps exact order, but an overloaded server may lose one urgent task of four and send it again.
_STRICT_OVERTAKING = 0.75
_HEAVY = 3.0
# Partitions that drain in turn hide the overtaking, but each begins three to one, where equal weights give one to one.
_FIRST, _HEAVY_AMONG_FIRST = 20, 13


def overtaking(order: Sequence[str], favoured: Collection[str]) -> float:
    """Of all pairs of a favoured and an ordinary task, the share in which the favoured one ran first."""
    favoured_so_far = overtaken = 0
    for label in order:
        if label in favoured:
            favoured_so_far += 1
        else:
            overtaken += favoured_so_far
    return overtaken / (favoured_so_far * (len(order) - favoured_so_far))


async def priority(probe: Probe) -> str:
    partitions = await partitions_here(probe)
    normal, urgent = Batch("normal", 15 * partitions), Batch("urgent", 4 * partitions, priority=1)
    share = await _race(Backlog(probe, probe.own_queue("tasks")), normal, urgent)
    seen = f"{urgent.size} urgent tasks overtook {share:.0%} of {normal.size} earlier ones"
    if share < _SOME_OVERTAKING:
        raise LooksOff(f"{seen}; matching.useNewMatcher turns priority on")
    require(partitions > 1 or share >= _STRICT_OVERTAKING, f"{seen}, and on one partition they should overtake all")
    return seen


async def fairness(probe: Probe) -> str:
    partitions = await partitions_here(probe)
    big, small = Batch("big", 15 * partitions, tenant="big"), Batch("small", 4 * partitions, tenant="small")
    share = await _race(Backlog(probe, probe.own_queue("tasks")), big, small)
    seen = f"a small tenant's {small.size} tasks overtook {share:.0%} of a big one's {big.size}"
    if share < _SOME_OVERTAKING:
        raise LooksOff(f"{seen}; matching.enableFairness turns fairness on")
    return seen


async def weights(probe: Probe) -> str:
    size = 20 * await partitions_here(probe)
    backlog = Backlog(probe, probe.own_queue("tasks"))
    if probe.site.older_than(30):
        heavy = Batch("heavy", size, tenant="heavy", weight=_HEAVY)
    else:
        # Set on the queue, as a spec's weights are.
        heavy = Batch("heavy", size, tenant="heavy")
        await backlog.configure(set_fairness_weight_overrides={"heavy": _HEAVY})
        probe.undo.push_async_callback(backlog.configure, unset_fairness_weight_overrides=["heavy"])
    share = await _race(backlog, Batch("light", size, tenant="light"), heavy)
    seen = f"{size} tasks of weight {_HEAVY:g} overtook {share:.0%} of {size} of weight 1"
    if share < _WEIGHTED_OVERTAKING / 2:
        raise LooksOff(f"{seen}; weights need matching.enableFairness")
    if share < _WEIGHTED_OVERTAKING:
        early = sum(label in heavy.labels for label in backlog.recorder.labels[:_FIRST])
        if early < _HEAVY_AMONG_FIRST:
            raise Disproved(f"{seen}, as if their weights were equal")
        return f"{seen}, and were {early} of the first {_FIRST} to run"
    return seen


async def _race(backlog: Backlog, earlier: Batch, favoured: Batch) -> float:
    for batch in (earlier, favoured):
        await backlog.add(batch)
        # Without this between the batches they mingle on their way to the queue, which looks like overtaking.
        await backlog.confirm()
    return overtaking(await backlog.drain(), set(favoured.labels))
