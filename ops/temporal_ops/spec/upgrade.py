"""The `upgrade:` subtree: the way to a new `cluster.version`, and what must hold at each stop."""

from datetime import timedelta

from pydantic import Field, field_validator

from temporal_ops.spec.base import Count, Duration, Model, Text, refuse_repeats
from temporal_ops.spec.cluster import Version, minor_of


class Gate(Model):
    """A command of your own that must exit 0 after each hop."""

    name: Text
    """Names the gate in reports."""
    run: list[Text] = Field(min_length=1)
    """The program and its arguments. It runs in the spec's folder, with the cluster in the TEMPORAL_* variables."""
    timeout: Duration = Field(timedelta(minutes=10), gt=timedelta(0))
    """The gate fails if the command takes longer."""
    on_copy: bool = False
    """Also run when rehearsing on a backup. Only for a command that starts no worker on your real task queues."""


class Replay(Model):
    """Workflow code that must replay a sample of one namespace's histories, before the upgrade and after each hop."""

    namespace: Text = "default"
    """Whose histories are sampled."""
    workflows: list[Text] = Field(min_length=1)
    """Python modules or files that define the workflows, from the spec's folder."""
    converter: Text | None = None
    """Your data converter, as MODULE:NAME."""
    sample: Count = 20
    """How many open workflows of each type, and how many closed ones."""


class Upgrade(Model):
    """How `temporal-ops upgrade` walks to `cluster.version`."""

    via: list[Version] = Field(default_factory=list)
    """The patch to stop at, for any minor on the way. Unset: the newest known, or the tested one for a local build."""
    soak: Duration = timedelta(minutes=10)
    """How long each version must stay healthy before the next hop. Temporal advises 10 minutes."""
    replay: list[Replay] = Field(default_factory=list)
    """Replay as a gate."""
    gates: list[Gate] = Field(default_factory=list)
    """Your own checks, run after the smoke checks of each hop."""

    @field_validator("via")
    @classmethod
    def _one_patch_for_each_minor(cls, via: list[str]) -> list[str]:
        refuse_repeats((f"1.{minor_of(version)}" for version in via), "minor")
        return via

    @field_validator("gates")
    @classmethod
    def _gates_differ(cls, gates: list[Gate]) -> list[Gate]:
        refuse_repeats((gate.name for gate in gates), "gate")
        return gates
