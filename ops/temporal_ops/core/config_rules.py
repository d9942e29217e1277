"""Rules across dynamic-config keys. The server checks none of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from temporal_ops.core import releases
from temporal_ops.core.config_constraints import described
from temporal_ops.core.config_values import field_of, switched_on
from temporal_ops.core.dynamic_config import (
    EVERYWHERE,
    READ_PARTITIONS,
    WRITE_PARTITIONS,
    DynamicConfig,
    Place,
    QueueSetting,
    places_of,
)
from temporal_ops.spec.cluster import minor_of

_SCALER = "matching.partitionScaler"
_SCALE_MANAGER = "matching.partitionScaleManager"
_CACHE_BY_SIZE = "history.cacheSizeBasedLimit"


@dataclass(frozen=True)
class BrokenRule:
    keys: tuple[str, ...]
    constraints: dict[str, Any]
    message: str


def broken_rules(config: DynamicConfig, version: str) -> Iterator[BrokenRule]:
    """`config` holds only keys that the release reads, with values of the right types."""
    for rule in (_partitions, _scaler, _warnings_before_errors, _cache_limits):
        yield from rule(config, version)


def _partitions(config: DynamicConfig, version: str) -> Iterator[BrokenRule]:
    read, write = (QueueSetting.of(config, key, version) for key in (READ_PARTITIONS, WRITE_PARTITIONS))
    for key, setting in ((READ_PARTITIONS, read), (WRITE_PARTITIONS, write)):
        for place, count in setting.values.items():
            if count < 1:
                yield BrokenRule((key,), place.constraints, "a queue has at least 1 partition")
    for place in _where_they_meet(write, read):
        if write.value(*place) > read.value(*place) >= 1:
            yield BrokenRule(
                (WRITE_PARTITIONS, READ_PARTITIONS),
                place.constraints,
                f"{write.value(*place)} write partitions but {read.value(*place)} read for "
                f"{described(place.constraints)}: nobody would read the rest; set {READ_PARTITIONS} at least as high",
            )


def _scaler(config: DynamicConfig, version: str) -> Iterator[BrokenRule]:
    if _SCALER.lower() not in releases.release(version).settings:
        return
    scaler, manager, read = (
        QueueSetting.of(config, key, version) for key in (_SCALER, _SCALE_MANAGER, READ_PARTITIONS)
    )
    for place in _where_they_meet(scaler, read):
        settings = scaler.value(*place)
        most = field_of(settings, "Fixed") or field_of(settings, "Max") or float("inf")
        if field_of(settings, "Enabled") and most > read.value(*place):
            yield BrokenRule(
                (_SCALER,),
                place.constraints,
                f"the scaler may pass the {read.value(*place)} read partitions of {described(place.constraints)}: "
                f"backlog counts would miss the rest, and turning it off would strand them; "
                f"keep Max within {READ_PARTITIONS}",
            )
    for place in _where_they_meet(scaler, manager) if minor_of(version) >= 33 else ():
        if field_of(scaler.value(*place), "Enabled") and not field_of(manager.value(*place), "Enabled"):
            yield BrokenRule((_SCALER,), place.constraints, f"the scaler only logs until {_SCALE_MANAGER} has Enabled")


def _warnings_before_errors(config: DynamicConfig, version: str) -> Iterator[BrokenRule]:
    settings = releases.release(version).settings
    for key in config:
        stem, _, level = key.lower().rpartition(".")
        if level == "warn" and (partner := settings.get(f"{stem}.error")):
            warn, error = (QueueSetting.of(config, name, version) for name in (key, partner.key))
            for place in _where_they_meet(warn, error):
                if warn.source(*place) and warn.value(*place) > error.value(*place):
                    yield BrokenRule(
                        (key, partner.key),
                        place.constraints,
                        f"{key} is {warn.value(*place)}, but requests already fail at {error.value(*place)} "
                        f"({partner.key}); raise that too, or lower this",
                    )


def _cache_limits(config: DynamicConfig, version: str) -> Iterator[BrokenRule]:
    by_size = switched_on(QueueSetting.of(config, _CACHE_BY_SIZE, version).value(*EVERYWHERE))
    unused = "history.hostLevelCacheMaxSize" if by_size else "history.hostLevelCacheMaxSizeBytes"
    if QueueSetting.of(config, unused, version).values:
        state = "on" if by_size else "off"
        yield BrokenRule((unused,), {}, f"the server would ignore this key while {_CACHE_BY_SIZE} is {state}")


def _where_they_meet(*settings: QueueSetting) -> list[Place]:
    """One place for each way in which the settings' entries combine, so that a fault is told once."""
    first: dict[tuple[Place | None, ...], Place] = {}
    for place in places_of(*settings):
        first.setdefault(tuple(setting.source(*place) for setting in settings), place)
    return list(first.values())
