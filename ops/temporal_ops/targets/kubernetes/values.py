"""Turns a spec into the values of the two charts. Whatever equals a chart's default is left out."""

from typing import Any

from temporal_ops.adapters.helm import Values
from temporal_ops.core import defaults
from temporal_ops.core.dynamic_config import DynamicConfig
from temporal_ops.errors import Refused
from temporal_ops.spec.database import ExternalDatabase
from temporal_ops.spec.kubernetes import ChartSettings, CommonImages, KubernetesSettings, Placement, Postgres
from temporal_ops.spec.model import Spec


def temporal_values(spec: Spec, settings: KubernetesSettings, dynamic_config: DynamicConfig) -> Values:
    # Partitions and fairness reach the chart as dynamic config.
    shorthand = {"queues": {"__all__": {"partitions", "fairness"}}}
    given = settings.model_dump(mode="json", include=set(ChartSettings.model_fields), exclude_defaults=True)
    return {
        **given,
        # In full, so that a later chart with other defaults cannot change what is fixed for life.
        "cluster": spec.cluster.model_dump(mode="json", exclude_none=True),
        "database": _database(spec, settings),
        "namespaces": [
            namespace.model_dump(mode="json", exclude=shorthand, exclude_unset=True) for namespace in spec.namespaces
        ],
        "dynamicConfigDefaults": False,
        "dynamicConfig": without_empty_constraints(dynamic_config),
    }


def service_instances(spec: Spec, settings: KubernetesSettings) -> tuple[int, int]:
    """The server pods that run, and those that a rollout adds: plain Helm adds one to each service at once."""
    services = settings.services.model_dump(exclude=set() if spec.cluster.jwt else {"internal_frontend"})
    return sum(size["replicas"] for size in services.values()), len(services)


def postgres_values(spec: Spec, settings: KubernetesSettings) -> Values:
    needed = defaults.connections_needed(spec.cluster, sum(service_instances(spec, settings)))
    values = settings.postgres.model_dump(mode="json", exclude_defaults=True)
    if needed > settings.postgres.max_connections:
        values["maxConnections"] = needed
    values["images"] = settings.images.model_dump(include=set(CommonImages.model_fields), exclude_defaults=True)
    if pods := settings.pods.model_dump(include=set(Placement.model_fields), exclude_defaults=True):
        values["pods"] = pods
    if not settings.network_policy.enabled:
        values["networkPolicy"] = False
    return values


def without_empty_constraints(config: DynamicConfig) -> dict[str, list[dict[str, Any]]]:
    return {
        key: [entry if entry.get("constraints") else {"value": entry["value"]} for entry in entries]
        for key, entries in config.items()
    }


def password_place(spec: Spec, external: ExternalDatabase) -> tuple[str, str]:
    """The Secret and key with an external database's password: the user's own, or the copy that `apply` makes."""
    reference = external.password
    return (reference.secret, reference.key) if reference.secret else (f"{spec.name}-database", "password")


def _database(spec: Spec, settings: KubernetesSettings) -> Values:
    external = spec.database.external
    if external is None:
        return {"tls": "require"} if settings.postgres.mode == "cloudnativepg" else {}
    if settings.postgres != Postgres():
        raise Refused("target.kubernetes.postgres is unused with database.external; remove one of them")
    values = external.model_dump(mode="json", exclude={"password", "ca_file"})
    values["passwordSecret"], values["passwordKey"] = password_place(spec, external)
    if external.ca_file:
        try:
            values["ca"] = external.ca_file.read_text("utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise Refused(f"database.external.caFile: cannot read {external.ca_file} as PEM text: {error}") from None
    return values
