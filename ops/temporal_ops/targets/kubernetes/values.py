"""Turns a spec into the values of the two charts. Whatever equals a chart's default is left out."""

from typing import Any

from temporal_ops.adapters.helm import Values
from temporal_ops.core import defaults, releases
from temporal_ops.core.dynamic_config import DynamicConfig
from temporal_ops.errors import Refused
from temporal_ops.spec.kubernetes import ChartSettings, CommonImages, KubernetesSettings, Placement, Postgres
from temporal_ops.spec.model import Spec
from temporal_ops.spec.secrets import SecretRef


def temporal_values(spec: Spec, settings: KubernetesSettings, dynamic_config: DynamicConfig) -> Values:
    # Partitions and fairness reach the chart as dynamic config.
    shorthand = {"queues": {"__all__": {"partitions", "fairness"}}}
    given = settings.model_dump(mode="json", include=set(ChartSettings.model_fields), exclude_defaults=True)
    # The spec's own keys have passed `check`, so any that this version does not read belong to an upgrade.
    read = releases.release(spec.cluster.version).settings
    if carried := [key for key in dynamic_config if key.lower() not in read and key not in spec.dynamic_config]:
        given["carriedKeys"] = carried
    if "storage" not in settings.verification.model_fields_set and "storage" in settings.postgres.model_fields_set:
        given.setdefault("verification", {})["storage"] = settings.postgres.storage
    return {
        **given,
        # In full, so that a later chart with other defaults cannot change what is fixed for life.
        "cluster": spec.cluster.model_dump(mode="json", exclude_none=True),
        "database": _database(spec, settings),
        "namespaces": [
            namespace.model_dump(mode="json", exclude=shorthand, exclude_unset=True) for namespace in spec.namespaces
        ],
        **_backup(spec),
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
    return values | _backup(spec)


def annotate(values: Values, annotations: dict[str, str]) -> None:
    values.setdefault("pods", {}).setdefault("annotations", {}).update(annotations)


def without_empty_constraints(config: DynamicConfig) -> dict[str, list[dict[str, Any]]]:
    return {
        key: [entry if entry.get("constraints") else {"value": entry["value"]} for entry in entries]
        for key, entries in config.items()
    }


def secret_references(spec: Spec) -> dict[str, SecretRef]:
    """The spec's secrets, by the key that each has in our copy."""
    external, backup = spec.database.external, spec.backup
    references = {
        "password": external and external.password,
        "access-key": backup and backup.access_key,
        "secret-key": backup and backup.secret_key,
    }
    return {key: reference for key, reference in references.items() if reference}


def secret_place(spec: Spec, key: str) -> tuple[str, str]:
    """A Secret and key: the user's own, or those of the copy that `apply` makes of a variable or a file."""
    reference = secret_references(spec)[key]
    return (reference.secret, reference.key) if reference.secret else (f"{spec.name}-credentials", key)


def _backup(spec: Spec) -> Values:
    if spec.backup is None:
        return {}
    backup = spec.backup.model_dump(mode="json", exclude_none=True)
    for value, key in (("accessKey", "access-key"), ("secretKey", "secret-key")):
        if value in backup:
            backup[value] = dict(zip(("secret", "key"), secret_place(spec, key), strict=True))
    return {"backup": backup}


def _database(spec: Spec, settings: KubernetesSettings) -> Values:
    external = spec.database.external
    if external is None:
        return settings.postgres.model_dump(include={"mode"}, exclude_defaults=True)
    if settings.postgres != Postgres():
        raise Refused("target.kubernetes.postgres is unused with database.external; remove one of them")
    values = external.model_dump(mode="json", exclude={"password", "ca_file"})
    values["passwordSecret"], values["passwordKey"] = secret_place(spec, "password")
    if external.ca_file:
        try:
            values["ca"] = external.ca_file.read_text("utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise Refused(f"database.external.caFile: cannot read {external.ca_file} as PEM text: {error}") from None
    return values
