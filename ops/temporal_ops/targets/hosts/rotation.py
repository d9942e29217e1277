"""Replaces Temporal's CAs in three stages, so that every peer trusts whatever any other presents at any moment."""

from typing import Literal

from temporal_ops.adapters import pki
from temporal_ops.adapters.files import write_whole
from temporal_ops.errors import Refused
from temporal_ops.spec.model import Spec
from temporal_ops.targets.hosts.secrets import ClusterSecrets
from temporal_ops.targets.hosts.target import HostsTarget

_LINKS = ("internode", "frontend")
Stage = Literal["trust", "switch", "retire"]


def rotate(spec: Spec, stage: Stage) -> None:
    target = HostsTarget(spec)
    with target.lock():
        if outdated := target.observe().outdated:
            raise Refused(f"the hosts are behind the spec ({outdated[0]}); run `temporal-ops apply` before each stage")
        advance(ClusterSecrets(spec), stage)


def advance(secrets: ClusterSecrets, stage: Stage) -> None:
    """Changes only the controller's folder. Safe to repeat."""
    coming = {link for link in _LINKS if secrets.authority_file(link, "next").exists()}
    going = {link for link in _LINKS if secrets.authority_file(link, "previous").exists()}
    match stage:
        case "trust":
            if going:
                raise Refused("the last rotation is not over; end it with the stages `switch` and `retire`")
            for link in set(_LINKS) - coming:
                # Under another name, since some TLS libraries try only the first CA that has the issuer's.
                successor = pki.new_authority(f"{pki.fingerprint(secrets.authority(link).certificate)[:8]} {link}")
                write_whole(secrets.authority_file(link, "next"), successor.certificate + successor.key, 0o600)
        case "switch":
            if coming | going != set(_LINKS):
                raise Refused("there are no new CAs to switch to; begin with the stage `trust`")
            for link in coming:
                write_whole(secrets.authority_file(link, "previous"), secrets.authority(link).certificate, 0o600)
                secrets.authority_file(link, "next").replace(secrets.authority_file(link))
        case "retire":
            if coming:
                raise Refused("the old CAs still sign the servers' certificates; the stage `switch` comes first")
            for link in going:
                secrets.authority_file(link, "previous").unlink()
