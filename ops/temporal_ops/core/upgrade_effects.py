"""What a hop will do to the databases and to the server's settings."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ByteSize

from temporal_ops.core import releases
from temporal_ops.core.dynamic_config import DynamicConfig
from temporal_ops.core.releases import Migration, Store, numbers_of
from temporal_ops.core.upgrade_path import Hop

_LONGEST_VALUE = 30


@dataclass(frozen=True)
class TableSize:
    rows: int
    """PostgreSQL's estimate."""
    bytes: int
    """With its indexes."""

    def __str__(self) -> str:
        return f"about {self.rows:,} rows, {readable_size(self.bytes)}"


@dataclass(frozen=True)
class Effects:
    hop: Hop
    schemas: Mapping[Store, str]
    """As they are before the hop."""
    sizes: Mapping[str, TableSize]
    """Empty where this machine cannot reach the database."""
    config: DynamicConfig
    """The dynamic config during the hop."""

    @property
    def schema_changes(self) -> dict[Store, tuple[str, str]]:
        return {
            store: (self.schemas[store], wanted)
            for store, wanted in releases.release(self.hop.new).schemas.items()
            if numbers_of(wanted) > numbers_of(self.schemas[store])
        }

    @property
    def schemas_after(self) -> dict[Store, str]:
        return {**self.schemas, **{store: new for store, (_, new) in self.schema_changes.items()}}

    @property
    def migrations(self) -> list[Migration]:
        return releases.release(self.hop.new).migrations_after(self.schemas)

    @property
    def disk_needed(self) -> int:
        rewritten = {table for step in self.migrations for table in step.rewrites}
        return max((_disk_to_rewrite(self.sizes[table]) for table in rewritten & self.sizes.keys()), default=0)

    def lines(self) -> Iterator[str]:
        for store, (old, new) in self.schema_changes.items():
            costs = [line for step in self.migrations if step.store == store for line in self._costs(step)]
            yield f"schema: {store} {old} -> {new}" + ("" if costs else ", which rewrites no table")
            yield from (f"  {line}" for line in costs)
        if not self.schema_changes:
            yield "schema: no change"
        pinned = {key.lower() for key, entries in self.config.items() if not all(map(_constrained, entries))}
        if changed := releases.changed_defaults(self.hop.old, self.hop.new):
            yield "defaults that change:"
            for key, (before, after) in changed.items():
                yield f"  {key}: {_change(before, after)}" + (" (set here, so no effect)" * (key.lower() in pinned))
        if removed := releases.removed_keys(self.hop.old, self.hop.new):
            in_use = {key.lower() for key in self.config}
            yield "dynamic-config keys that go away:"
            yield from (f"  {key}" + (" (set here until this hop)" * (key.lower() in in_use)) for key in removed)

    def _costs(self, step: Migration) -> Iterator[str]:
        for table, times in step.rewrites.items():
            what = f"{step.version} rewrites {table} {_often(times)}, blocking its reads and writes"
            if size := self.sizes.get(table):
                yield f"{what}: {size}; needs {readable_size(_disk_to_rewrite(size))} of free disk"
            else:
                yield f"{what}; it needs twice the table's size in free disk (the database is out of reach from here)"
        for table, count in step.blocking_indexes.items():
            yield f"{step.version} builds {count} of the indexes of {table} while blocking its writes"


def readable_size(size: int) -> str:
    return ByteSize(size).human_readable(decimal=True, separator=" ")


def _disk_to_rewrite(size: TableSize) -> int:
    """The new copy is made beside the old one, and all of it goes through the WAL."""
    return 2 * size.bytes


def _constrained(entry: dict[str, Any]) -> bool:
    return bool(entry.get("constraints"))


def _often(times: int) -> str:
    return {1: "once", 2: "twice"}.get(times, f"{times} times")


def _change(before: object, after: object) -> str:
    values = ["computed" if value is None else json.dumps(value) for value in (before, after)]
    return " -> ".join(values) if max(map(len, values)) <= _LONGEST_VALUE else "changes in part"
