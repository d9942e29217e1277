"""The configs that lead from one set of partition counts to another.

Servers load a config at different moments, so two neighbouring configs are in force together. No partition may then
be written under one that is not read under the other, and one that is no longer written stays read until it is empty:

1. read as many as either config or any waiting task needs, and write as few as either does;
2. write as wanted;
3. once the dropped partitions are empty, read as wanted.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from temporal_ops.core.backlog import StoredPartition
from temporal_ops.core.dynamic_config import (
    READ_PARTITIONS,
    WRITE_PARTITIONS,
    DynamicConfig,
    Place,
    QueueSetting,
    places_of,
)
from temporal_ops.core.stranding import Reach


@dataclass(frozen=True)
class Stages:
    first: DynamicConfig
    second: DynamicConfig
    growing: list[Place]
    """Where the second config writes more partitions than the first."""
    shrinking: list[Place]
    """Where the second config reads more partitions than are wanted."""


def stages(deployed: DynamicConfig, wanted: DynamicConfig, version: str, stored: Iterable[StoredPartition]) -> Stages:
    old, new = Reach(deployed, version), Reach(wanted, version)
    holding: dict[Place, int] = {}
    for partition in stored:
        if partition.backlog.tasks and new.misses_partition(partition):
            queue = Place(partition.queue.namespace, partition.queue.name)
            holding[queue] = max(holding.get(queue, 0), partition.partition + 1)
    places = places_of(old.read, old.write, new.read, new.write, also=holding)
    reads = {
        place: max(old.reads(place), old.writes(place), new.reads(place), holding.get(Place(*place[:2]), 0))
        for place in places
    }
    writes = {place: min(old.writes(place), new.writes(place)) for place in places}
    second = _with_counts(wanted, READ_PARTITIONS, reads, version)
    return Stages(
        first=_with_counts(second, WRITE_PARTITIONS, writes, version),
        second=second,
        growing=[place for place in places if writes[place] < new.writes(place)],
        shrinking=[place for place in places if reads[place] > new.reads(place)],
    )


def _with_counts(config: DynamicConfig, key: str, counts: Mapping[Place, int], version: str) -> DynamicConfig:
    """The config with just those entries changed or added that give each place its count."""
    setting = QueueSetting.of(config, key, version)
    if all(setting.value(*place) == count for place, count in counts.items()):
        return config
    # Less specific places come first, so each look-up already sees what it inherits.
    for place, count in counts.items():
        if setting.value(*place) != count:
            setting.values[place] = count
    others = {spelling: entries for spelling, entries in config.items() if spelling.lower() != key.lower()}
    return others | {key: [{"value": count, "constraints": at.constraints} for at, count in setting.values.items()]}
