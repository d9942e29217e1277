"""Debian root filesystems and offline apt repositories for the rigs. Each is built once and kept in the cache."""

import hashlib

from temporal_ops.adapters import command
from temporal_ops.adapters.cache import cached
from tests.rigs.box import require, unavailable

SUITE = "bookworm"


def root_filesystem(*packages):
    """A folder with a minimal Debian and `packages`. Shared: use it as an overlay's lower layer, never write to it."""
    require(mmdebstrap="mmdebstrap")

    def build(folder):
        root = folder / "root"
        include = [f"--include={package}" for package in packages]
        slim = [f"--dpkgopt=path-exclude=/usr/share/{unused}/*" for unused in ("doc", "locale", "info")]
        quick = "--dpkgopt=force-unsafe-io"
        command.run(["mmdebstrap", "--variant=apt", *include, *slim, quick, SUITE, root, _mirror()])
        # mmdebstrap leaves this machine's own settings behind.
        for inherited in ("resolv.conf", "hostname", "apt/sources.list"):
            (root / "etc" / inherited).write_text("")

    return cached(f"rig-root-{_digest(packages)}", "Building a root filesystem", build) / "root"


def root_archive(*packages):
    """The same as a tar file, for an image's layer."""
    root = root_filesystem(*packages)

    def pack(folder):
        command.run(["tar", "--numeric-owner", "-cf", folder / "root.tar", "-C", root, "."])

    return cached(f"{root.parent.name}-tar", "Packing a root filesystem", pack) / "root.tar"


def apt_repository(root, *packages):
    """A folder for `deb [trusted=yes] file:FOLDER ./`, with `packages` and whatever `root` lacks for them."""
    require(apt_ftparchive="apt-utils")

    def download(folder):
        (folder / "partial").mkdir()
        settings = {
            "Dir::State::status": root / "var/lib/dpkg/status",
            "Dir::Cache::archives": folder,
            "Dir::Cache::pkgcache": "",
            "Dir::Cache::srcpkgcache": "",
            "Debug::NoLocking": "true",
        }
        options = [f"-o{name}={value}" for name, value in settings.items()]
        command.run(["apt-get", "install", "-y", "--download-only", "--no-install-recommends", *options, *packages])
        (folder / "Packages").write_text(command.run(["apt-ftparchive", "packages", "."], cwd=folder))

    return cached(f"{root.parent.name}-apt-{_digest(packages)}", "Fetching Debian packages", download)


def _digest(packages):
    return hashlib.sha256(" ".join([SUITE, *sorted(packages)]).encode()).hexdigest()[:8]


def _mirror():
    """The mirror that this machine's apt uses."""
    wanted = ["Origin: Debian", f"Codename: {SUITE}", "Identifier: Packages"]
    mirrors = command.run(["apt-get", "indextargets", "--format", "$(REPO_URI)", *wanted]).split()
    if not mirrors:
        unavailable(f"apt knows no Debian {SUITE} mirror; run apt-get update on Debian 12")
    return mirrors[0]
