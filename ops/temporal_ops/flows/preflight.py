"""The guards, for a deployment that is about to change. The chart's schema Job and the roles run them too."""

from temporal_ops.adapters.database_checks import Demand, database_faults
from temporal_ops.adapters.stored_cluster import read_stored
from temporal_ops.core import guards
from temporal_ops.core.dynamic_config import DynamicConfig, wanted_config
from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.core.spec_check import spec_faults
from temporal_ops.core.stranding import Reach
from temporal_ops.spec.model import Spec


def preflight(
    spec: Spec,
    login: DatabaseLogin,
    service_instances: int,
    *,
    surge: int = 0,
    deployed: DynamicConfig | None = None,
    config: DynamicConfig | None = None,
) -> None:
    """Raise Refused with every reason not to deploy; Unreachable while the database does not answer.

    `surge` is how many more instances a rollout runs. `deployed` is the dynamic config that the servers have now,
    and `config` the one that they are about to get, if that is not the spec's.
    """
    guards.refuse(f"{'.'.join(map(str, fault.location))}: {fault.message}" for fault in spec_faults(spec))
    guards.refuse(database_faults(login, spec.cluster, Demand(service_instances, surge)))
    config = wanted_config(spec) if config is None else config
    stored = read_stored(login, Reach(config, spec.cluster.version).may_miss)
    guards.refuse(guards.deployment_refusals(spec, stored, deployed, config))
