"""What is known of each Temporal release. `task releases` reads it from the releases themselves."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

from temporal_ops.spec.cluster import minor_of

RELEASES_FILE = Path(__file__).with_name("release_data") / "releases.json"
SETTINGS_FILE = RELEASES_FILE.with_name("settings.json")

Store = Literal["main", "visibility"]
STORES: tuple[Store, ...] = ("main", "visibility")

# "bool", "int", "float", "duration", "string" or "any"; or one of
# {"list": shape}, {"map": shape}, {"fields": {name: shape}} and {"gradual": shape}.
Shape = str | dict[str, Any]


@dataclass(frozen=True)
class Minor:
    tested: str | None
    """The patch that our tests run. None where they run no patch of this minor."""
    newest: str
    """The newest patch that we know of."""


MINORS = {
    29: Minor(tested="1.29.1", newest="1.29.7"),
    30: Minor(tested="1.30.10", newest="1.30.10"),
    31: Minor(tested="1.31.2", newest="1.31.7"),
    32: Minor(tested="1.32.4", newest="1.32.4"),
    33: Minor(tested=None, newest="1.33.0"),
}


@dataclass(frozen=True)
class Setting:
    """One dynamic-config key."""

    key: str
    shape: Shape
    scope: str
    """Global, Namespace, NamespaceID, TaskQueue, ShardID, TaskType, Destination or ChasmTaskType."""
    default: Any
    """None where the server computes it."""
    queue_defaults: Mapping[str, Any] = field(default_factory=dict)
    """Defaults of Temporal's own queues, which beat an entry that names no queue."""
    restart: bool = False
    """The release says that it reads this key only at start."""
    task_types: Sequence[str] = ()
    """What a `historyTaskType` constraint may name."""


@dataclass(frozen=True)
class Migration:
    """A schema step that locks a table for as long as it takes to read all of it."""

    store: Store
    version: str
    rewrites: Mapping[str, int]
    """How often each table is rewritten, which blocks its reads and writes."""
    blocking_indexes: Mapping[str, int]
    """How many indexes are built on each table while its writes are blocked."""


@dataclass(frozen=True)
class Release:
    version: str
    """The release that these facts were read from."""
    schemas: Mapping[Store, str]
    migrations: tuple[Migration, ...]

    @cached_property
    def settings(self) -> Mapping[str, Setting]:
        """By lower-case key, since the server ignores a key's case."""
        return {
            key.lower(): Setting(
                key,
                shape=facts["type"],
                scope=facts["scope"],
                default=facts["default"],
                queue_defaults=facts.get("queueDefaults", {}),
                restart=facts.get("restart", False),
                task_types=facts.get("taskTypes", ()),
            )
            for key, facts in stored_settings(self.version).items()
        }

    def migrations_after(self, schemas: Mapping[Store, str]) -> list[Migration]:
        """The costly steps that this release's schema tool runs on databases at these schema versions."""
        return [step for step in self.migrations if numbers_of(step.version) > numbers_of(schemas[step.store])]


@cache
def numbers_of(version: str) -> tuple[int, ...]:
    """Sorts releases and schema versions."""
    return tuple(map(int, version.split(".")))


def known_versions() -> list[str]:
    """The releases that have data of their own, oldest first."""
    return list(_read(RELEASES_FILE))


def module_hash(version: str) -> str | None:
    """The Go module's hash; None for a patch without data of its own."""
    pinned: str | None = _read(RELEASES_FILE).get(version, {}).get("moduleHash")
    return pinned


@cache
def release(version: str) -> Release:
    """Any patch of a supported minor. One without data takes the nearest earlier patch's, or else the first's."""
    patches = [known for known in known_versions() if minor_of(known) == minor_of(version)]
    earlier = [known for known in patches if numbers_of(known) <= numbers_of(version)]
    nearest = earlier[-1] if earlier else patches[0]
    schemas = _read(RELEASES_FILE)[nearest]["schemas"]
    migrations = tuple(
        Migration(store, step, cost.get("rewrites", {}), cost.get("blockingIndexes", {}))
        for store in STORES
        for step, cost in schemas[store]["costs"].items()
    )
    return Release(nearest, {store: schemas[store]["version"] for store in STORES}, migrations)


def removed_keys(old: str, new: str) -> list[str]:
    """The keys that `old` reads and `new` does not. Swap the two for the added keys."""
    return [setting.key for name, setting in release(old).settings.items() if name not in release(new).settings]


def changed_defaults(old: str, new: str) -> dict[str, tuple[Any, Any]]:
    """The old and the new default of each key that both releases read."""
    before = release(old).settings
    return {
        setting.key: (before[name].default, setting.default)
        for name, setting in release(new).settings.items()
        if name in before and before[name].default != setting.default
    }


def versions_with(key: str) -> list[str]:
    """The known releases that read a key, oldest first."""
    spans = [span for name, each in _read(SETTINGS_FILE).items() if name.lower() == key.lower() for span in each]
    return [version for version in known_versions() if any(_covers(span, version) for span in spans)]


def stored_settings(version: str) -> dict[str, dict[str, Any]]:
    """One known release's keys, in the form that they are stored in."""
    return {
        key: {name: fact for name, fact in span.items() if name not in ("since", "until")}
        for key, spans in _read(SETTINGS_FILE).items()
        for span in spans
        if _covers(span, version)
    }


def _covers(span: dict[str, Any], version: str) -> bool:
    ended = "until" in span and numbers_of(span["until"]) <= numbers_of(version)
    return numbers_of(span["since"]) <= numbers_of(version) and not ended


@cache
def _read(path: Path) -> dict[str, Any]:
    data: dict[str, Any] = json.loads(path.read_bytes())
    return data
