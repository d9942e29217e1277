"""Which versions may follow which. Temporal's stored formats are compatible only between neighbouring minors."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

from temporal_ops.core.releases import MINORS, Store, numbers_of, release
from temporal_ops.errors import Refused
from temporal_ops.spec.cluster import minor_of
from temporal_ops.spec.model import Spec

# The one unsupported minor from which a supported one can be reached.
_BEFORE_SUPPORT: dict[int, Mapping[Store, str]] = {28: {"main": "1.17", "visibility": "1.9"}}


@dataclass(frozen=True)
class Hop:
    old: str
    new: str

    def __str__(self) -> str:
        return f"{self.old} -> {self.new}"


def hops(running: str, spec: Spec) -> list[Hop]:
    """Upwards: the running minor's last patch, as Temporal advises, then each minor in turn. Downwards: one hop."""
    wanted = spec.cluster.version
    if minor_of(wanted) < minor_of(running) - 1:
        raise _too_far_back(minor_of(running), wanted)
    on_the_way = (patch_of(minor, spec) for minor in range(minor_of(running), minor_of(wanted)))
    stops = [running, *(patch for patch in on_the_way if numbers_of(patch) > numbers_of(running)), wanted]
    return [Hop(old, new) for old, new in pairwise(stops) if old != new]


def patch_of(minor: int, spec: Spec) -> str:
    """Where an upgrade of this spec stops in a minor."""
    named = {minor_of(version): version for version in spec.upgrade.via}
    server = getattr(spec.target.local or spec.target.hosts, "server", None)
    published = server is None or server.source == "release"
    return named.get(minor) or (not published and MINORS[minor].tested) or MINORS[minor].newest


def refuse_unsafe_hop(
    last_run: str | None, schemas: Mapping[Store, str], wanted: str, newest_run: str | None = None
) -> None:
    """Judge a version by what a database says, once a server has run on it.

    `last_run` and `newest_run` are what this toolkit recorded there, if it has.
    """
    by_schema = _minors_with(schemas)
    if not by_schema:
        raise Refused(
            f"this database has the schemas of a Temporal older than 1.{min(_BEFORE_SUPPORT)} "
            f"({_named(schemas)}); take it there first, one minor at a time, with the tools that run it now"
        )
    # A failed hop leaves the schema one minor ahead. More than that, and other tools have been here since.
    recorded = last_run is not None and by_schema[0] <= max(minor_of(last_run), minor_of(newest_run or last_run)) + 1
    possible = [minor_of(last_run)] if last_run and recorded else by_schema
    newest = max(*possible, by_schema[0], minor_of(newest_run) if newest_run else 0)
    if possible[0] + 1 >= minor_of(wanted) >= newest - 1:
        return
    if any(abs(minor - minor_of(wanted)) <= 1 for minor in possible) and len(possible) > 1:
        raise Refused(
            f"{wanted} may be more than one minor from what last ran on this database: its schemas "
            f"({_named(schemas)}) fit {' and '.join(f'1.{minor}' for minor in possible)} alike; "
            "deploy the version that it runs now, which records it, and then change the version"
        )
    if minor_of(wanted) < newest:
        raise _too_far_back(newest, wanted)
    raise Refused(
        f"{wanted} would skip a minor: this database was last run by 1.{possible[-1]}; go to a "
        f"1.{possible[0] + 1} release first, or let `temporal-ops upgrade` take every hop"
    )


def _minors_with(schemas: Mapping[Store, str]) -> list[int]:
    """The minors whose schemas are the newest that the databases have in full. Several can share them."""
    needs = _BEFORE_SUPPORT | {minor: release(known.newest).schemas for minor, known in MINORS.items()}
    met = [minor for minor, needed in needs.items() if has_schemas(schemas, needed)]
    return [minor for minor in met if needs[minor] == needs[met[-1]]]


def has_schemas(schemas: Mapping[Store, str], needed: Mapping[Store, str]) -> bool:
    return all(numbers_of(schemas.get(store, "0")) >= numbers_of(version) for store, version in needed.items())


def _named(schemas: Mapping[Store, str]) -> str:
    return ", ".join(f"{store} {version}" for store, version in schemas.items())


def _too_far_back(newest: int, wanted: str) -> Refused:
    return Refused(
        f"{wanted} is a downgrade past one minor: 1.{newest} has written to this database, and nothing older than "
        f"1.{newest - 1} can be trusted to read it; choose a later version, or restore a backup from before then"
    )
