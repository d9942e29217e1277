"""Picks the target that a spec names. Each is imported only when chosen, since their libraries load slowly."""

from temporal_ops.spec.model import Spec
from temporal_ops.targets.base import Target


def target_for(spec: Spec) -> Target:
    if spec.target.kubernetes:
        from temporal_ops.targets.kubernetes.target import KubernetesTarget

        return KubernetesTarget(spec)
    if spec.target.hosts:
        from temporal_ops.targets.hosts.target import HostsTarget

        return HostsTarget(spec)
    from temporal_ops.targets.local.target import LocalTarget

    return LocalTarget(spec)
