"""The Kubernetes API for one namespace. Objects are plain dicts, and failures become our errors."""

# mypy: disable-error-code="no-untyped-call"

import base64
import json
import logging
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import urllib3
import yaml
from kubernetes import client, config, dynamic, stream

from temporal_ops.errors import OpsError, Refused, Unreachable

Object = dict[str, Any]

_TIMEOUT_SECONDS = 60
# Its retry warnings only repeat the error that follows them.
logging.getLogger("urllib3.connectionpool").setLevel(logging.ERROR)
_GROUPS = {
    "Deployment": "apps/v1",
    "StatefulSet": "apps/v1",
    "Job": "batch/v1",
    "CronJob": "batch/v1",
    "Lease": "coordination.k8s.io/v1",
    "Cluster": "postgresql.cnpg.io/v1",
    "Backup": "postgresql.cnpg.io/v1",
    "ObjectStore": "barmancloud.cnpg.io/v1",
}


class ApiError(OpsError):
    def __init__(self, status: int, message: str) -> None:
        self.status = status
        super().__init__(f"Kubernetes answered {status}: {message}")


class Kube:
    def __init__(self, context: str | None, namespace: str) -> None:
        """With no context, uses the ServiceAccount of the pod that it runs in."""
        self.context, self.namespace = context, namespace

    def get(self, kind: str, name: str, version: str | None = None) -> Object | None:
        return self._unless_absent("get", self._path(kind, name, version))

    def find(self, kind: str, labels: Mapping[str, str]) -> list[Object]:
        selector = ",".join(f"{key}={value}" for key, value in labels.items())
        found = self._unless_absent("get", self._path(kind), label_selector=selector)
        return list(found["items"]) if found else []

    def create(self, kind: str, body: Object) -> Object:
        return self._request("post", self._path(kind), body={"apiVersion": _version(kind), "kind": kind, **body})

    def replace(self, kind: str, body: Object) -> Object:
        """Fails with 409 if the object has changed since `body` was read."""
        return self._request("put", self._path(kind, name_of(body)), body=body)

    def patch(self, kind: str, name: str, change: Object) -> Object | None:
        """None if there is no such object."""
        merge = "application/merge-patch+json"
        return self._unless_absent("patch", self._path(kind, name), body=change, content_type=merge)

    def delete(self, kind: str, name: str) -> None:
        self._unless_absent("delete", self._path(kind, name), propagation_policy="Background")

    def apply(self, wanted: Object, manager: str, *, dry_run: bool = False) -> Object:
        """Server-side apply, which takes over any field that another manager holds."""
        path = self._path(wanted["kind"], name_of(wanted), wanted["apiVersion"])
        options = {"dry_run": "All" if dry_run else None, "field_manager": manager, "force_conflicts": True}
        return self._request("patch", path, body=wanted, content_type="application/apply-patch+yaml", **options)

    def serves(self, version: str) -> bool:
        return self._unless_absent("get", f"/apis/{version}") is not None

    def ensure_namespace(self) -> None:
        if self._unless_absent("get", f"/api/v1/namespaces/{self.namespace}") is None:
            self._request("post", "/api/v1/namespaces", body={"metadata": {"name": self.namespace}})

    def secret(self, name: str) -> dict[str, str] | None:
        found = self.get("Secret", name)
        return found and {key: base64.b64decode(value).decode() for key, value in found.get("data", {}).items()}

    def put_secret(self, name: str, kind: str, values: Mapping[str, str], labels: Mapping[str, str]) -> None:
        data = {key: base64.b64encode(value.encode()).decode() for key, value in values.items()}
        if existing := self.get("Secret", name):
            self.replace("Secret", {**existing, "data": data})
        else:
            self.create("Secret", {"metadata": {"name": name, "labels": dict(labels)}, "type": kind, "data": data})

    def execute(self, pod: str, container: str, arguments: Sequence[str]) -> str:
        """What the command printed, on either stream."""
        call = self._streaming().connect_get_namespaced_pod_exec
        try:
            session = stream.stream(
                call,
                pod,
                self.namespace,
                container=container,
                command=list(arguments),
                stdout=True,
                stderr=True,
                _preload_content=False,
            )
        except client.ApiException as error:
            raise Unreachable(f"cannot run a command in pod {pod}: {error.reason}") from None
        session.run_forever()
        succeeded, output = session.returncode == 0, str(session.read_all())
        if not succeeded:
            raise OpsError(f"{arguments[0]} failed in pod {pod}:\n{output}")
        return output

    def dial(self, pod: str, port: int) -> Any:
        """A socket to a port of a pod, through the API server."""
        call = self._streaming().connect_get_namespaced_pod_portforward
        try:
            return stream.portforward(call, pod, self.namespace, ports=str(port)).socket(port)
        except client.ApiException as error:
            raise Unreachable(f"cannot forward a port of pod {pod}: {error.reason}") from None

    def _streaming(self) -> Any:
        # A stream rewires its client while it connects, so each needs its own.
        return client.CoreV1Api(client.ApiClient(self._configuration))

    @cached_property
    def _configuration(self) -> Any:
        settings = client.Configuration()
        settings.retries = urllib3.Retry(total=2, connect=1)
        try:
            if self.context is None:
                config.load_incluster_config(settings)
            else:
                config.load_kube_config(context=self.context, client_configuration=settings)
        except (config.ConfigException, yaml.YAMLError) as error:
            raise Refused(
                f"cannot use the kubeconfig context {self.context!r}: {error}\n"
                "Correct target.kubernetes.context or KUBECONFIG; `kubectl config get-contexts` lists the choices."
            ) from None
        return settings

    @cached_property
    def _client(self) -> Any:
        # Every path is spelt out, so discovery would only cost requests and a cache file.
        return dynamic.DynamicClient(client.ApiClient(self._configuration), discoverer=lambda *_: None)

    def _path(self, kind: str, name: str | None = None, version: str | None = None) -> str:
        version = version or _version(kind)
        plural = {"Ingress": "ingresses", "NetworkPolicy": "networkpolicies"}.get(kind, f"{kind.lower()}s")
        root = "api" if version == "v1" else "apis"
        return "/".join(filter(None, [root, version, "namespaces", self.namespace, plural, name]))

    def _request(self, method: str, path: str, **options: Any) -> Object:
        try:
            response = self._client.request(method, path, serialize=False, _request_timeout=_TIMEOUT_SECONDS, **options)
            return dict(json.loads(response.data))
        except dynamic.exceptions.DynamicApiError as error:
            raise ApiError(error.status, error.summary()) from None
        except urllib3.exceptions.HTTPError as error:
            cause = getattr(error, "reason", error)
            raise Unreachable(f"Kubernetes does not answer at {self._configuration.host}: {cause}") from None

    def _unless_absent(self, method: str, path: str, **options: Any) -> Object | None:
        try:
            return self._request(method, path, **options)
        except ApiError as error:
            if error.status == 404:
                return None
            raise


def _version(kind: str) -> str:
    return _GROUPS.get(kind, "v1")


def name_of(item: Object) -> str:
    return str(item["metadata"]["name"])


def is_leaving(item: Object) -> bool:
    return "deletionTimestamp" in item["metadata"]


def is_ready(pod: Object) -> bool:
    conditions = {each["type"]: each["status"] for each in pod["status"].get("conditions", [])}
    return conditions.get("Ready") == "True" and not is_leaving(pod)
