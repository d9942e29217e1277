"""The four loads of `bench`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Load:
    """A workflow takes its signals, then sleeps, then runs its rounds of activities."""

    name: str
    callers: int
    """Each starts a workflow, waits for its result and starts the next."""
    rounds: int = 0
    activities_per_round: int = 1
    signals: int = 0
    timer_seconds: float = 0
    tenants: int = 0


LOADS = {
    load.name: load
    for load in (
        Load("short", callers=32, rounds=1),
        Load("activities", callers=32, rounds=10),
        Load("backlog", callers=100, rounds=1, activities_per_round=10, tenants=100),
        Load("signals", callers=128, signals=3, timer_seconds=0.1),
    )
}
