"""What the charts' Jobs generate: the database's password and the certificates. Neither is ever made by a template."""

import secrets
from collections.abc import Iterator, Sequence

from temporal_ops.adapters import pki
from temporal_ops.adapters.kube import Kube, name_of
from temporal_ops.errors import Refused
from temporal_ops.targets.kubernetes.site import GENERATED_FOR, database_labels

_TLS = "kubernetes.io/tls"


def refuse_other_mode(kube: Kube, release: str, mode: str) -> None:
    other_mode = "bundled" if mode == "cloudnativepg" else "cloudnativepg"
    if claims := kube.find("PersistentVolumeClaim", database_labels(release, other_mode)):
        raise Refused(
            f"the data in {name_of(claims[0])} belongs to `mode: {other_mode}`, and `mode: {mode}` would start empty. "
            "Set the mode back; to move the data, restore a backup into a new cluster."
        )


def ensure_password(kube: Kube, release: str, mode: str) -> str:
    """Returns what was done."""
    refuse_other_mode(kube, release, mode)
    if (existing := kube.secret(release)) is not None:
        for key in ("password", "superuser-password" if mode == "bundled" else "username"):
            if not existing.get(key):
                raise Refused(f"the Secret {release} has no value under the key {key}")
        return f"kept the password in the Secret {release}"
    if claims := kube.find("PersistentVolumeClaim", database_labels(release, mode)):
        raise Refused(
            f"{name_of(claims[0])} holds data, but the Secret {release} with its password is gone. "
            "A new password would not open it: restore the Secret, with its keys "
            "username, password and superuser-password."
        )
    login = {
        "username": "temporal",
        "password": secrets.token_urlsafe(32),
        "superuser-password": secrets.token_urlsafe(32),
    }
    kube.put_secret(release, "kubernetes.io/basic-auth", login, {GENERATED_FOR: release})
    return f"created the Secret {release}"


def ensure_certificates(kube: Kube, release: str, frontend_names: Sequence[str]) -> Iterator[str]:
    """Create what is absent and renew what is due. Yields what was done."""
    # Any certificate from a trusted CA has full access, so the servers do not share theirs with clients.
    leaves: dict[str, dict[str, Sequence[str]]] = {
        "internode": {"internode": [f"{release}-internode"]},
        "frontend": {"frontend": frontend_names, "client": []},
    }
    for link, roles in leaves.items():
        names = {f"{release}-{role}-tls": hosts for role, hosts in roles.items()}
        authority = _authority(kube, release, f"{release}-{link}-ca", list(names))
        for name, hosts in names.items():
            current = kube.secret(name)
            reason = (
                pki.renewal_reason(current["tls.crt"], authority.certificate, hosts) if current else "it was absent"
            )
            if reason:
                leaf = pki.issue(authority, name.removesuffix("-tls"), hosts)
                content = {"tls.crt": leaf.certificate, "tls.key": leaf.key, "ca.crt": authority.certificate}
                kube.put_secret(name, _TLS, content, {GENERATED_FOR: release})
            yield f"issued {name}: {reason}" if reason else f"kept {name}"


def _authority(kube: Kube, release: str, name: str, leaves: Sequence[str]) -> pki.KeyPair:
    if found := kube.secret(name):
        return pki.KeyPair(found["tls.crt"], found["tls.key"])
    if orphans := [leaf for leaf in leaves if kube.secret(leaf)]:
        raise Refused(
            f"the Secret {name} is gone, and a new CA would lock out every running server and client. "
            f"Restore it; or stop the cluster, delete {' and '.join(orphans)}, and give clients the new certificate."
        )
    authority = pki.new_authority(name)
    kube.put_secret(name, _TLS, {"tls.crt": authority.certificate, "tls.key": authority.key}, {GENERATED_FOR: release})
    return authority
