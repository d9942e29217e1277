"""Reads the values of Temporal's official Helm chart, in the layouts from before and after its 1.0."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from temporal_ops.core.draft import Draft
from temporal_ops.errors import Refused

PASSWORD_VARIABLE = "TEMPORAL_DB_PASSWORD"

Path = tuple[str, ...]

_CHART_SHARDS = 512
_SUBCHART_DEPTH = 3
_LOG_LEVELS = ("debug", "info", "warn", "error")
_SERVICES = {
    "frontend": "frontend",
    "history": "history",
    "matching": "matching",
    "worker": "worker",
    "internal-frontend": "internalFrontend",
    "internalFrontend": "internalFrontend",
}
# Values that mean the same in both charts.
_POD_SETTINGS = {
    "podAnnotations": "annotations",
    "podLabels": "labels",
    "nodeSelector": "nodeSelector",
    "tolerations": "tolerations",
    "affinity": "affinity",
    "priorityClassName": "priorityClassName",
}
# The toolkit manages the schema, and chooses the driver and the pools' other settings.
_SUPERSEDED_SQL = (
    *("createDatabase", "manageSchema", "pluginName", "driverName", "driver"),
    *("connectProtocol", "maxIdleConns", "maxConnLifetime"),
)


class _Values:
    """Hands out values, and keeps track of those that nobody took."""

    def __init__(self, data: dict[str, Any]) -> None:
        self._data = data
        self._taken: set[Path] = set()

    def peek(self, *path: str) -> Any:
        value: Any = self._data
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def take(self, *path: str) -> Any:
        self._taken.add(path)
        return self.peek(*path)

    def untaken(self, path: Path = ()) -> Iterator[Path]:
        """The largest subtrees that say something and of which nothing was taken."""
        value = self.peek(*path)
        if path in self._taken or _says_nothing(value):
            return
        if isinstance(value, dict) and any(taken[: len(path)] == path for taken in self._taken):
            for key in value:
                yield from self.untaken((*path, key))
        else:
            yield path


def layered(base: Any, override: Any) -> Any:
    """Two values files, merged as Helm does."""
    if not (isinstance(base, dict) and isinstance(override, dict)):
        return override
    return base | {key: layered(base.get(key), value) for key, value in override.items()}


def take_values(draft: Draft, data: Any, subchart: str | None = None) -> None:
    home = tuple(subchart.split(".")) if subchart else _only_home(data)
    chart = _Values(data).peek(*home)
    if not isinstance(chart, dict):
        raise Refused(f"the values hold no chart under {subchart}; correct --subchart")
    values = _Values(chart)
    for read in (_cluster, _database, _security, _namespaces, _archival, _dynamic_config):
        read(values, draft)
    if draft.target == "kubernetes":
        _pods(values, draft)
    for path in values.untaken():
        draft.leave(".".join((*home, *path)), "not carried over")


def _only_home(data: Any) -> Path:
    homes = list(_homes(data, ()))
    if not homes:
        raise Refused("these are not values of the official chart: found no server.config or server.dynamicConfig")
    if len(homes) > 1:
        raise Refused(f"choose one of {', '.join('.'.join(home) or 'the top level' for home in homes)} with --subchart")
    return homes[0]


def _homes(data: Any, path: Path) -> Iterator[Path]:
    if not isinstance(data, dict) or len(path) > _SUBCHART_DEPTH:
        return
    values = _Values(data)
    telling = [("config", "persistence"), ("config", "numHistoryShards"), ("config", "namespaces"), ("dynamicConfig",)]
    if any(values.peek("server", *keys) for keys in telling):
        yield path
    else:
        for key, inner in data.items():
            yield from _homes(inner, (*path, key))


def _cluster(values: _Values, draft: Draft) -> None:
    if tag := values.take("server", "image", "tag"):
        # The images have a fourth number for rebuilds of one release.
        draft.cluster["version"] = ".".join(str(tag).removeprefix("v").split(".")[:3])
    old_layout = values.take("server", "config", "numHistoryShards")
    draft.cluster["shards"] = values.take("server", "config", "persistence", "numHistoryShards") or old_layout
    draft.cluster["shards"] = draft.cluster["shards"] or _CHART_SHARDS
    if name := values.take("server", "config", "clusterMetadata", "currentClusterName"):
        draft.cluster["name"] = name
    if level := values.take("server", "config", "logLevel"):
        # The server reads anything else, also the chart's own "debug,info", as info.
        draft.cluster["logLevel"] = level if level in _LOG_LEVELS else "info"
    if values.take("web", "enabled") is False:
        draft.cluster["ui"] = False


def _sql_path(values: _Values, store: str) -> Path | None:
    """Where a store's settings are, if it is on PostgreSQL."""
    persistence = ("server", "config", "persistence")
    name = values.take(*persistence, f"{store}Store") or store
    path: Path = (*persistence, "datastores", str(name), "sql")
    if not values.peek(*path):
        path = (*persistence, store, "sql")
        on_elasticsearch = values.peek("elasticsearch", "enabled") or values.peek("elasticsearch", "external")
        if values.peek(*persistence, store, "driver") != "sql" or (store == "visibility" and on_elasticsearch):
            return None
        values.take(*persistence, store, "driver")
    plugin = values.peek(*path, "pluginName") or values.peek(*path, "driver")
    return path if str(plugin).startswith("postgres") else None


def _database(values: _Values, draft: Draft) -> None:
    main, visibility = _sql_path(values, "default"), _sql_path(values, "visibility")
    if main is None:
        draft.leave("the database", "it is not PostgreSQL, so this spec describes a new, empty cluster")
        return
    login = _login(values, main)
    paths = {"main": main}
    if visibility and _login(values, visibility) == login:
        paths["visibility"] = visibility
    else:
        draft.leave(
            "the visibility store",
            "it is not a database of the main store's server and role; move it there, "
            "or create an empty one, in which list and count find a workflow only after its next change",
        )
    names = {store: values.take(*at, "databaseName") or values.take(*at, "database") for store, at in paths.items()}
    pools = {store: values.take(*at, "maxConns") for store, at in paths.items()}
    if any(pools.values()):
        draft.cluster["pools"] = _given(pools)
    draft.database["external"] = login | _given(
        {"password": _password(values, main, draft), "databases": _given(names)}
    )
    for path in paths.values():
        for key in (*_SUPERSEDED_SQL, "password", "existingSecret", "secretKey"):
            values.take(*path, key)


def _login(values: _Values, path: Path) -> dict[str, Any]:
    host, port = values.take(*path, "host"), values.take(*path, "port")
    if address := values.take(*path, "connectAddr"):
        try:
            parts = urlsplit(f"//{address}")
            host, port = parts.hostname, parts.port
        except ValueError:
            raise Refused(f"{'.'.join(path)}.connectAddr is not HOST:PORT; give the values as Helm sees them") from None
    encrypted, verified = values.take(*path, "tls", "enabled"), values.take(*path, "tls", "enableHostVerification")
    tls = ("verify-full" if verified else "require") if encrypted else "disable"
    return _given({"host": host, "port": port, "user": values.take(*path, "user"), "tls": tls})


def _password(values: _Values, path: Path, draft: Draft) -> dict[str, Any]:
    if draft.target == "kubernetes" and (secret := values.peek(*path, "existingSecret")):
        return _given({"secret": secret, "key": values.peek(*path, "secretKey")})
    draft.leave("the database password", f"a spec holds no secrets: export it as {PASSWORD_VARIABLE}")
    return {"env": PASSWORD_VARIABLE}


def _security(values: _Values, draft: Draft) -> None:
    if values.peek("server", "config", "tls", "frontend") or values.peek("server", "tls", "frontend", "enabled"):
        draft.leave("certificates", "the cluster gets a CA of its own unless you name yours, and clients need mTLS")
    elif draft.target != "local":
        # Its present clients have no certificates.
        draft.cluster["transport"] = "plaintext"
    at = ("server", "config", "authorization")
    if values.peek(*at, "authorizer") == values.peek(*at, "claimMapper") == "default":
        values.take(*at, "authorizer")
        values.take(*at, "claimMapper")
        draft.cluster["jwt"] = _given(
            {
                "keySourceUris": values.take(*at, "jwtKeyProvider", "keySourceURIs"),
                "audience": values.take(*at, "audience"),
                "permissionsClaim": values.take(*at, "permissionsClaimName"),
            }
        )


def _namespaces(values: _Values, draft: Draft) -> None:
    at = ("server", "config", "namespaces")
    listed = values.take(*at, "namespace") or [{"name": "default", "retention": "3d"}]
    if values.take(*at, "create") and isinstance(listed, list):
        for entry in listed:
            if isinstance(entry, dict):
                draft.namespaces[str(entry.get("name", ""))] = _given({"retention": entry.get("retention")})


def _archival(values: _Values, draft: Draft) -> None:
    history = ("server", "archival", "history")
    uri = values.peek("server", "namespaceDefaults", "archival", "history", "URI")
    if values.peek(*history, "state") == "enabled" and str(uri).startswith(("s3://", "file://")):
        store = {key: values.peek(*history, "provider", "s3store", key) for key in ("region", "endpoint")}
        draft.cluster["archival"] = {"destination": uri} | (_given(store) if uri.startswith("s3://") else {})
        values.take("server", "archival")
        values.take("server", "namespaceDefaults", "archival")


def _dynamic_config(values: _Values, draft: Draft) -> None:
    if isinstance(values.peek("server", "dynamicConfig"), dict):
        draft.dynamic_config |= _as_helm_writes(values.take("server", "dynamicConfig"))


def _as_helm_writes(value: Any) -> Any:
    """Helm writes 10.0 as 10, so the server saw a whole number."""
    if isinstance(value, dict):
        return {key: _as_helm_writes(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_as_helm_writes(inner) for inner in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _pods(values: _Values, draft: Draft) -> None:
    services: dict[str, Any] = {}
    for theirs, ours in _SERVICES.items():
        if ours == "internalFrontend" and not values.take("server", theirs, "enabled"):
            continue
        size = {
            "replicas": _for_service(values, theirs, "replicaCount"),
            "cpu": _for_service(values, theirs, "resources", "requests", "cpu"),
            "memory": _for_service(values, theirs, "resources", "limits", "memory"),
        }
        services[ours] = _given(size)
    pods = {ours: values.take("server", theirs) for theirs, ours in _POD_SETTINGS.items()}
    frontend = {
        "serviceType": values.take("server", "frontend", "service", "type"),
        "serviceAnnotations": values.take("server", "frontend", "service", "annotations"),
    }
    draft.settings |= _given({"services": _given(services), "pods": _given(pods), "frontend": _given(frontend)})


def _for_service(values: _Values, service: str, *path: str) -> Any:
    shared = values.take("server", *path)
    return values.take("server", service, *path) or shared


def _given(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value}


def _says_nothing(value: Any) -> bool:
    if isinstance(value, dict):
        return value.get("enabled") is False or all(map(_says_nothing, value.values()))
    return value in (None, "", [])
