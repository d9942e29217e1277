"""Tries a backup store before the cluster is given it. Pods with wrong keys start well, and archive nothing."""

import json
from functools import partial

from temporal_ops import terminal
from temporal_ops.adapters.backup import store
from temporal_ops.errors import OpsError, Refused
from temporal_ops.spec.backup import Backup
from temporal_ops.spec.model import Spec
from temporal_ops.targets.kubernetes import credentials
from temporal_ops.targets.kubernetes.site import Site


def refuse_wrong_store(spec: Spec, site: Site) -> None:
    """Only what is new is tried, so that a store that is down keeps no cluster from starting."""
    backup = spec.backup
    # With no keys the pods use an identity that this machine does not have.
    if not (backup and backup.access_key and (credentials.stale(spec, site) or _is_new(backup, site))):
        return
    keys = store.credentials(backup, partial(credentials.read, site))
    try:
        with store.open_store(backup, keys) as opened:
            opened.objects("catalog/")
    except OpsError as error:
        # A network, or a bucket's policy, may admit only the pods.
        if not (isinstance(error, store.StoreUnreachable) or "(AccessDenied)" in str(error)):
            raise Refused(str(error)) from None
        terminal.note(f"warning: from this machine, {error}\nSee that the first backup arrives.")


def _is_new(backup: Backup, site: Site) -> bool:
    files = (site.kube.get("ConfigMap", f"{site.name}-config") or {}).get("data", {})
    deployed = json.loads(files.get("backup.json", "{}")).get("backup", {})
    return any(deployed.get(key) != getattr(backup, key) for key in ("destination", "endpoint", "region"))
