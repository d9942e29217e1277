"""The spec and the dynamic config of the versions on the way to the one that the user wrote them for."""

from temporal_ops.core.dynamic_config import DynamicConfig, merged, wanted_config
from temporal_ops.core.releases import release
from temporal_ops.spec.dynamic_config import Entry
from temporal_ops.spec.model import Spec


def spec_at(spec: Spec, version: str, deployed: DynamicConfig | None) -> Spec:
    """The spec, held at another version.

    A spec may name only keys that its own version reads. So a deployed key that goes away stays in force for as
    long as a server reads it, and a key that is yet to come waits for the version that brings it.
    """
    if version == spec.cluster.version:
        return spec
    read_now, read_at_end = release(version).settings, release(spec.cluster.version).settings
    going = {
        key: [Entry.model_validate(entry) for entry in entries]
        for key, entries in (deployed or {}).items()
        if key.lower() not in read_at_end
    }
    entries = {key: listed for key, listed in (going | spec.dynamic_config).items() if key.lower() in read_now}
    return spec.with_version(version).model_copy(update={"dynamic_config": entries})


def rolling_config(old: Spec, new: Spec) -> DynamicConfig:
    """For the time that servers of both versions read one file, and for the way back."""
    return merged(wanted_config(new), wanted_config(old))
