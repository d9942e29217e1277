"""Runs on a database host that is new, or has lost its disk: makes room for it in the running etcd."""

from temporal_ops.adapters.waiting import wait_until
from temporal_ops.targets.hosts.machine import endpoint
from temporal_ops.targets.hosts.on_host import Site
from temporal_ops.targets.hosts.patroni import call

_CLIENT_PORT, _PEER_PORT = 2379, 2380


def join(site: Site, seconds: float) -> None:
    """Safe to repeat. Members that the inventory no longer lists leave first, so that they cannot cost the quorum."""
    own = site.wiring.bind_on
    others = [address for address in site.database_addresses if address != own]
    staying = [[f"https://{endpoint(address, _PEER_PORT)}"] for address in others]
    members = f"https://{endpoint(others[0], _CLIENT_PORT)}/v3/cluster/member"

    def admitted() -> bool:
        for member in call("POST", f"{members}/list", {}).json()["members"]:
            if member["peerURLs"] not in staying:
                call("POST", f"{members}/remove", {"ID": member["ID"]})
        return call("POST", f"{members}/add", {"peerURLs": [f"https://{endpoint(own, _PEER_PORT)}"]}).ok

    wait_until(admitted, "etcd to admit this host", seconds)
