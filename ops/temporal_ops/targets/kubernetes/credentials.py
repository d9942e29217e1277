"""The spec's secrets in Kubernetes. Those that it gives as variables or files are copied into one Secret."""

from temporal_ops.errors import Refused
from temporal_ops.spec.model import Spec
from temporal_ops.spec.secrets import SecretRef
from temporal_ops.targets.kubernetes.site import GENERATED_FOR, Site
from temporal_ops.targets.kubernetes.values import secret_place, secret_references


def secret_value(site: Site, name: str, key: str) -> str:
    if value := (site.kube.secret(name) or {}).get(key):
        return value
    raise Refused(f"the namespace {site.kube.namespace} needs a Secret {name} with a value under the key {key}")


def read(site: Site, reference: SecretRef) -> str:
    return secret_value(site, reference.secret, reference.key) if reference.secret else reference.read()


def stale(spec: Spec, site: Site) -> dict[str, dict[str, str]]:
    """The Secrets to write, by name. Refuses a reference that leads nowhere."""
    copies: dict[str, dict[str, str]] = {}
    for key, reference in secret_references(spec).items():
        value = read(site, reference)
        if not reference.secret:
            copies.setdefault(secret_place(spec, key)[0], {})[key] = value
    return {name: content for name, content in copies.items() if site.kube.secret(name) != content}


def copy(spec: Spec, site: Site) -> None:
    for name, content in stale(spec, site).items():
        site.kube.put_secret(name, "Opaque", content, {GENERATED_FOR: site.name})


def revision(spec: Spec, site: Site, key: str) -> dict[str, str]:
    """A pod annotation that changes with the secret, since a pod reads its variables only when it starts."""
    if key not in secret_references(spec):
        return {}
    secret = site.kube.get("Secret", secret_place(spec, key)[0])
    return {f"temporal-ops/{key}-revision": secret["metadata"]["resourceVersion"] if secret else ""}
