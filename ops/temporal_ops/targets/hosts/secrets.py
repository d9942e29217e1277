"""The controller's folder with a cluster's CAs, certificates and passwords."""

import secrets
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from temporal_ops.adapters import pki
from temporal_ops.adapters.files import write_whole
from temporal_ops.core.endpoints import ClientTls
from temporal_ops.errors import Refused
from temporal_ops.spec.model import Spec
from temporal_ops.targets.hosts.variables import settings_of

FORMAT = 1
# Apart, so that a worker's certificate opens neither history, nor matching, nor etcd.
AUTHORITIES = ("internode", "frontend", "database")
_KEY_START = "-----BEGIN PRIVATE KEY-----"
_PARTS = ("authorities", "certificates", "passwords", "client")


def _joined(pair: pki.KeyPair) -> str:
    return pair.certificate + pair.key


def _split(text: str) -> pki.KeyPair:
    certificate, marker, key = text.partition(_KEY_START)
    return pki.KeyPair(certificate, marker + key)


class ClusterSecrets:
    """What is missing or due for renewal is made on demand, and reaches the disk only through `save`."""

    def __init__(self, spec: Spec) -> None:
        settings = settings_of(spec)
        beside = settings.inventory if settings.inventory.is_dir() else settings.inventory.parent
        self.folder = settings.secrets or beside / ".temporal-ops" / spec.name
        self._name = spec.name
        self._new: dict[str, str] = {}

    def identity(self) -> dict[str, object]:
        """Left on every host, so that a controller with other secrets is noticed before it replaces them."""
        return self._identity(self._newest_authority("internode").certificate)

    def recognises(self, identity: Mapping[str, object]) -> bool:
        return any(identity == self._identity(authority) for authority in self._trusted("internode"))

    def password(self, role: str) -> str:
        return self._kept(f"passwords/{role}", lambda: secrets.token_hex(24))

    def authority(self, link: str) -> pki.KeyPair:
        return _split(self._kept(f"authorities/{link}.pem", lambda: _joined(pki.new_authority(f"{self._name} {link}"))))

    def authority_file(self, link: str, age: Literal["next", "previous"] | None = None) -> Path:
        """Those with an age exist only during a rotation."""
        return self.folder / "authorities" / (f"{link}.{age}.pem" if age else f"{link}.pem")

    def bundle(self, link: str) -> str:
        """The CAs to trust. The one that signs is first, so each stage of a rotation changes it and rolls the hosts."""
        return "".join(self._trusted(link))

    def certificate(self, link: str, holder: str, hosts: Collection[str] = (), *, ahead: bool = False) -> str:
        """A certificate and its key, as one PEM text. With `ahead`, one that outlasts a rotation that has begun."""
        authority = self._newest_authority(link) if ahead else self.authority(link)
        return self._kept(
            f"certificates/{link}-{quote(holder, safe='')}.pem",
            lambda: _joined(pki.issue(authority, holder, hosts)),
            lambda kept: not pki.renewal_reason(kept, authority.certificate, hosts),
        )

    def server_name(self, link: str) -> str:
        return f"{link}.{self._name}"

    def client(self, folder: Path, holder: str, *, ahead: bool = False) -> ClientTls:
        """Put the files that a caller of the frontend needs in `folder`, one to a file, as every SDK takes them."""
        pair = _split(self.certificate("frontend", f"client {holder}", ahead=ahead))
        self.save()
        files = ClientTls(folder / "ca.crt", folder / "client.crt", folder / "client.key", self.server_name("frontend"))
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_whole(files.ca_file, self.bundle("frontend"))
        write_whole(files.cert_file, pair.certificate)
        write_whole(files.key_file, pair.key, 0o600)
        return files

    def database_authority_file(self) -> Path:
        file = self.folder / "client" / "database-ca.crt"
        file.parent.mkdir(mode=0o700, exist_ok=True)
        write_whole(file, self.authority("database").certificate)
        return file

    @property
    def exist(self) -> bool:
        return (self.folder / "format").exists()

    def save(self) -> None:
        if not self._new:
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        for part in _PARTS:
            (self.folder / part).mkdir(mode=0o700, exist_ok=True)
            write_whole(self.folder / part / ".gitignore", "*\n")
        for name, content in {**self._new, "format": f"{FORMAT}\n"}.items():
            write_whole(self.folder / name, content, 0o600)
        self._new.clear()

    def _identity(self, authority: str) -> dict[str, object]:
        return {"format": FORMAT, "name": self._name, "authority": pki.fingerprint(authority)}

    def _newest_authority(self, link: str) -> pki.KeyPair:
        coming = self.authority_file(link, "next")
        return _split(coming.read_text("utf-8")) if coming.exists() else self.authority(link)

    def _trusted(self, link: str) -> list[str]:
        files = self.authority_file(link, "next"), self.authority_file(link, "previous")
        others = [_split(file.read_text("utf-8")).certificate for file in files if file.exists()]
        return [self.authority(link).certificate, *others]

    def _kept(self, name: str, make: Callable[[], str], usable: Callable[[str], bool] = bool) -> str:
        if name not in self._new:
            if self.exist and (self.folder / "format").read_text("utf-8").strip() != str(FORMAT):
                raise Refused(f"{self.folder} was made by a newer temporal-ops; upgrade this one")
            if (self.folder / name).exists() and usable(kept := (self.folder / name).read_text("utf-8")):
                return kept
            self._new[name] = make()
        return self._new[name]
