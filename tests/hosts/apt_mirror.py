"""A signed repository laid out as the PostgreSQL project's, whose one package holds conda-forge's build."""

import tarfile

from temporal_ops.spec.database import POSTGRES_MAJOR
from temporal_ops.targets.hosts.programs import controller_postgres
from tests.rigs.box import require
from tests.rigs.rootfs import SUITE

CONTROL = f"""Package: postgresql-{POSTGRES_MAJOR}
Version: {POSTGRES_MAJOR}.0
Architecture: amd64
Maintainer: nobody
Depends: postgresql-common
Description: PostgreSQL for a test
"""
PUBLISH = f"""
export GNUPGHOME=$(mktemp -d -p /run)
suite=dists/{SUITE}-pgdg
mkdir -p pool $suite/main/binary-amd64
dpkg-deb -Znone --root-owner-group --build package pool
rm -r package
apt-ftparchive packages pool >$suite/main/binary-amd64/Packages
apt-ftparchive release $suite -o APT::FTPArchive::Release::Suite={SUITE}-pgdg \
  -o APT::FTPArchive::Release::Components=main >Release
gpg --batch --passphrase '' --quick-generate-key test ed25519
gpg --batch --clearsign --output $suite/InRelease Release
gpg --armor --export >key.asc
"""


def publish_postgres(box, folder):
    """Returns the public key that signs it."""
    require(gpg="gpg", gpg_agent="gpg-agent")
    package, program = folder / "package", controller_postgres()
    # The build holds its own path, so the package's usual folder is a link to it.
    with tarfile.open(program.archive()) as archive:
        archive.extractall(package / program.folder.lstrip("/"), filter="tar")
    (package / "usr/lib/postgresql").mkdir(parents=True)
    (package / f"usr/lib/postgresql/{POSTGRES_MAJOR}").symlink_to(program.folder)
    (package / "DEBIAN").mkdir()
    (package / "DEBIAN/control").write_text(CONTROL)
    box.shell(PUBLISH, cwd=folder)
    return (folder / "key.asc").read_text()
